// Package startup keeps the garbage collector out of a short command. Import it for its effect, from main only.
//
// The libraries' initialisers alone pass the 4 MiB at which Go first collects, and a small write would collect
// four times. The package imports next to nothing, so that it is initialised before most of them.
package startup

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstPercent puts the first collection at 32 MiB.
const firstPercent = 800

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(firstPercent)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
