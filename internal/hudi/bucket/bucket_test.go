package bucket

import (
	"fmt"
	"reflect"
	"testing"
)

func TestHashIsJavas(t *testing.T) {
	fields := []string{"id", "name"}
	for key, want := range map[string]int{
		"1": 80, "TXN-001": 1981169741, "id:4,name:Diana": 66026780,
		"id:__null__,name:__empty__": 31 * 31,
		"\U0001F600":                 31 + 31*0xD83D + 0xDE00,
	} {
		if got := hash(key, fields); got != want {
			t.Errorf("%q hashes to %d, want %d", key, got, want)
		}
	}
}

func TestValuesMayHoldSeparators(t *testing.T) {
	var values []string
	for rest := "a:x,y,b:2026-01-02 13:50:42,c:1:2"; rest != ""; {
		var value string
		_, value, rest = nextPart(rest)
		values = append(values, value)
	}
	if want := []string{"x,y", "2026-01-02 13:50:42", "1:2"}; !reflect.DeepEqual(values, want) {
		t.Errorf("got %q, want %q", values, want)
	}
}

func TestStoredKeysTellTheIndex(t *testing.T) {
	keyFields := []string{"id", "name"}
	for _, want := range []Index{{Count: 4, Fields: keyFields}, {Count: 256, Fields: keyFields},
		{Count: 7, Fields: keyFields[1:]}} {
		var samples []Sample
		for i := range 200 {
			key := fmt.Sprintf("id:%d,name:n%d", i, i*i)
			number, _ := want.Both(key)
			samples = append(samples, Sample{key, number})
		}
		if got := Fitting(samples, keyFields, 0); !reflect.DeepEqual(got, []Index{want}) {
			t.Errorf("got %v, want %v", got, want)
		}
		if got := Fitting(samples, keyFields, want.Count+1); got != nil {
			t.Errorf("%v fits the keys of %v", got, want)
		}
	}
	if got := Fitting([]Sample{{"1", 0}}, keyFields, 0); len(got) < 2 {
		t.Errorf("one key leaves only %v", got)
	}
}

func TestFileIDsNameTheirBucket(t *testing.T) {
	for _, id := range []string{FileID(12, "f81d4fae-7dec-41d0-a765-00a0c91e6bf6"), FixedFileID(12)} {
		if bucket, ok := InFileID(id); !ok || bucket != 12 {
			t.Errorf("%s names bucket %d, %t", id, bucket, ok)
		}
	}
	if _, ok := InFileID("12345678-7dec-41d0-a765-00a0c91e6bf6-0"); ok {
		t.Error("a random id of digits names a bucket")
	}
}

func TestARandomIDNeverLooksLikeABuckets(t *testing.T) {
	const rest = "-9d3e-4c1a-8f20-5b7e1c0a44d2"
	for first, want := range map[string]string{"00012345": "f0012345", "00112345": "00112345", "0001234a": "0001234a"} {
		got := Unlike(first + rest)
		if _, alike := InFileID(got + "-0"); alike || got != want+rest {
			t.Errorf("%s becomes %s, want %s", first, got, want)
		}
	}
}
