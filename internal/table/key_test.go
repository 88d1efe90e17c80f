package table

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestKeysAreEqualExactlyWhenTheirValuesAre(t *testing.T) {
	plain, padded, loose := Column{}, Column{PadSpace: true}, Column{Type: Type{Loose: true}}
	text := TextValue
	for _, c := range []struct {
		key   Key
		a, b  Row
		equal bool
	}{
		{Key{plain, plain}, Row{text("ab"), text("c")}, Row{text("a"), text("bc")}, false},
		{Key{plain, plain}, Row{IntValue(5), {}}, Row{IntValue(5), {}}, true},
		{Key{plain}, Row{{}}, Row{text("")}, false},
		{Key{plain}, Row{text("X1  ")}, Row{text("X1")}, false},
		{Key{padded}, Row{text("X1  ")}, Row{text("X1")}, true},
		{Key{plain}, Row{decimal("420.00")}, Row{decimal("420")}, true},
		{Key{plain}, Row{decimal("420")}, Row{decimal("42")}, false},
		{Key{plain}, Row{FloatValue(math.Copysign(0, -1))}, Row{FloatValue(0)}, true},
		{Key{loose}, Row{FloatValue(1)}, Row{IntValue(1)}, true},
		{Key{loose}, Row{text("1")}, Row{IntValue(1)}, false},
		{Key{plain}, Row{{Kind: Instant, Int: 9, Offset: 60}}, Row{{Kind: Instant, Int: 9}}, true},
	} {
		a, b := c.key.Append(nil, c.a), c.key.Append(nil, c.b)
		if bytes.Equal(a, b) != c.equal {
			t.Errorf("%v and %v: equal is %v", c.a, c.b, !c.equal)
		}
		decoded := make(Row, len(c.key))
		if c.key.Decode(decoded, a); !c.key.Valid(a) || !bytes.Equal(c.key.Append(nil, decoded), a) {
			t.Errorf("%v decodes as %v", c.a, decoded)
		}
	}
}

func TestFoldMergesCaseAccentsAndWidthAndOwnsUpToTheRest(t *testing.T) {
	key := Key{{Equality: Linguistic}}
	fold := func(s string) (string, bool) {
		folded, known := key.Fold(nil, key.Append(nil, Row{TextValue(s)}))
		return string(folded), known
	}
	for a, b := range map[string]string{"Straße": "STRASSE", "Mu\u0308ller": "müller", "Ａb": "aB ", "ΟΔΌΣ": "οδος", "Ёж東": "еж東"} {
		x, knownA := fold(a)
		if y, knownB := fold(b); x != y || !knownA || !knownB {
			t.Errorf("%s folds to %q and %s to %q", a, x, b, y)
		}
	}
	for _, s := range []string{"a😀", "soft\u00adhyphen", "\xff"} {
		if _, known := fold(s); known {
			t.Errorf("%q has a character that collations differ on", s)
		}
	}
}

// Range bounds and sentinels are stored in these encodings.
func TestStoredEncodingsDoNotChange(t *testing.T) {
	row := Row{{}, IntValue(-2), decimal("1.50"), {Kind: Instant, Int: 1, Nanos: 2, Offset: -60}, TextValue("é")}
	const head = "00" + "02fffffffffffffffe"
	if got, want := hex.EncodeToString(AppendRow(nil, row)), head+"0404312e3530"+"0b000000000000000100000002ffc4"+"0502c3a9"; got != want {
		t.Errorf("row is %s, want %s", got, want)
	}
	if got, want := hex.EncodeToString(make(Key, 5).Append(nil, row)), head+"0403312e35"+"0b0000000000000001000000020000"+"05c3a9"; got != want {
		t.Errorf("key is %s, want %s", got, want)
	}
	for encoded := AppendRow(nil, row); len(encoded) > 0; {
		if encoded = encoded[:len(encoded)-1]; DecodeRow(make(Row, len(row)), encoded) == nil {
			t.Fatalf("a row cut to %d bytes decoded", len(encoded))
		}
	}
}

func TestABufferGivesRowsBackInAnyOrderPastItsMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	buffer := NewBuffer(2, 300<<10)
	defer buffer.Close()
	var want List
	for n := range int64(3000) {
		row := Row{IntValue(n), TextValue(strings.Repeat("x", random.IntN(500)+int(n%700/699)*100_000))}
		if want = append(want, row); buffer.Append(row) != nil {
			t.Fatal("append failed")
		}
	}
	if buffer.held > 300<<10 || buffer.file.Size() == 0 {
		t.Errorf("%d bytes in memory and %d on disk", buffer.held, buffer.file.Size())
	}
	for _, i := range random.Perm(buffer.Len()) {
		if got, err := buffer.At(i); err != nil || !bytes.Equal(AppendRow(nil, got), AppendRow(nil, want[i])) {
			t.Fatalf("row %d is %v, error %v", i, got, err)
		}
	}
}
