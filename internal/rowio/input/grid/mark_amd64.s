#include "textflag.h"

// Only SSE2 is used, which every amd64 processor has.

// SPREAD fills a register with one byte of the set.
#define SPREAD(at, X) \
	MOVBLZX at(BX), AX; \
	IMULL   $0x01010101, AX; \
	MOVL    AX, X; \
	PSHUFD  $0, X, X

// MATCH adds to X7 the bytes of X6 that equal those of X.
#define MATCH(X) \
	MOVO    X6, X8; \
	PCMPEQB X, X8; \
	POR     X8, X7

// func mark(marks, text []byte, s *set)
TEXT ·mark(SB), NOSPLIT, $0-56
	MOVQ marks_base+0(FP), DI
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), CX
	MOVQ s+48(FP), BX
	SPREAD(0, X0)
	SPREAD(1, X1)
	SPREAD(2, X2)
	SPREAD(3, X3)
	SPREAD(4, X4)
	SPREAD(5, X5)
	SHRQ $4, CX
	JZ   done

next:
	MOVOU    (SI), X6
	MOVO     X6, X7
	PCMPEQB  X0, X7
	MATCH(X1)
	MATCH(X2)
	MATCH(X3)
	MATCH(X4)
	MATCH(X5)
	PMOVMSKB X7, AX
	MOVW     AX, (DI)
	ADDQ     $16, SI
	ADDQ     $2, DI
	DECQ     CX
	JNZ      next

done:
	RET
