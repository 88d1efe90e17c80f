package lookup_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"deltasync/lookup"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// destination holds keys equal when canonical says so.
type destination struct {
	canonical func(string) string
	mu        sync.Mutex
	rows      []string
	held      map[string]int
}

func newDestination(canonical func(string) string, rows ...string) *destination {
	d := &destination{canonical: canonical, held: map[string]int{}}
	d.insert(rows...)
	return d
}

func (d *destination) insert(rows ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, row := range rows {
		d.rows = append(d.rows, row)
		d.held[d.canonical(row)]++
	}
}

func (d *destination) load(t testing.TB, options lookup.Options) *lookup.Lookup {
	t.Helper()
	options.Scan = func(_ context.Context, add func([]byte)) error {
		for _, row := range d.rows {
			add([]byte(row))
		}
		return nil
	}
	options.Probe = func(_ context.Context, keys *lookup.Keys) ([]bool, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		found := make([]bool, keys.Len())
		for i := range found {
			found[i] = d.held[d.canonical(string(keys.At(i)))] > 0
		}
		return found, nil
	}
	options.EqualKeys = func(_ context.Context, keys *lookup.Keys) ([]int, error) {
		first, seen := make([]int, keys.Len()), map[string]int{}
		for i := range first {
			key := d.canonical(string(keys.At(i)))
			if _, ok := seen[key]; !ok {
				seen[key] = i
			}
			first[i] = seen[key]
		}
		return first, nil
	}
	l, err := lookup.Load(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func exact(s string) string { return s }

// caseless ignores "~" too, which fold cannot.
func caseless(s string) string { return strings.ToLower(strings.ReplaceAll(s, "~", "")) }

// fold merges more than caseless does: it drops "-".
func fold(dst, key []byte) ([]byte, bool) {
	return append(dst, bytes.ToLower(bytes.ReplaceAll(key, []byte("-"), nil))...), !bytes.Contains(key, []byte("~"))
}

func keysOf(texts ...string) *lookup.Keys {
	keys := new(lookup.Keys)
	for _, text := range texts {
		keys.Add([]byte(text))
	}
	return keys
}

func claim(t *testing.T, l *lookup.Lookup, texts ...string) *lookup.Claim {
	t.Helper()
	c, err := l.Claim(t.Context(), keysOf(texts...))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func wantVerdicts(t *testing.T, answer lookup.Answer, want ...lookup.Verdict) {
	t.Helper()
	if !slices.Equal(answer.Verdicts, want) {
		t.Fatalf("verdicts are %v, want %v", answer.Verdicts, want)
	}
}

func TestACompleteCacheAnswersBytewiseKeysAlone(t *testing.T) {
	l := newDestination(exact, "a").load(t, lookup.Options{Memory: 1 << 20})
	c := claim(t, l, "a", "A", "b", "b")
	wantVerdicts(t, c.Answer, lookup.Present, lookup.New, lookup.New, lookup.Repeat)
	if c.CacheHits != 1 || c.BloomNew+c.RecentHits+c.Probed != 0 {
		t.Errorf("layers: %+v", c.Answer)
	}
	c.Commit()
	wantVerdicts(t, claim(t, l, "b", "c").Answer, lookup.Repeat, lookup.New)
}

func TestEachLayerAnswersItsPartUnderACollation(t *testing.T) {
	l := newDestination(caseless, "Ab-1").load(t, lookup.Options{Memory: 1 << 20, Fold: fold})
	first, _ := l.Find(t.Context(), keysOf("Ab-1", "AB-1", "ab1", "zz"))
	wantVerdicts(t, first, lookup.Present, lookup.Present, lookup.New, lookup.New)
	if first.CacheHits != 1 || first.Probed != 2 || first.BloomNew != 1 {
		t.Errorf("layers: %+v", first)
	}
	again, _ := l.Find(t.Context(), keysOf("AB-1"))
	if again.RecentHits != 1 || again.Probed != 0 {
		t.Errorf("a key that a probe found was probed again: %+v", again)
	}
}

func TestAKeyThatCannotBeFoldedIsAlwaysProbed(t *testing.T) {
	l := newDestination(caseless, "a~").load(t, lookup.Options{Memory: 1 << 20, Fold: fold})
	wantVerdicts(t, claim(t, l, "A", "b", "~B").Answer, lookup.Present, lookup.New, lookup.Repeat)
}

func TestAnEqualKeyWaitsAndIsNewIfTheFirstRollsBack(t *testing.T) {
	l := newDestination(caseless).load(t, lookup.Options{Memory: 1 << 20, Fold: fold})
	first := claim(t, l, "abc")
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := l.Claim(stopped, keysOf("x", "ABC")); !errors.Is(err, context.Canceled) {
		t.Fatalf("the equal key did not wait: %v", err)
	}
	claim(t, l, "x").Release() // the claim that waited holds nothing
	first.Release()
	wantVerdicts(t, claim(t, l, "ABC").Answer, lookup.New)
}

func TestRecheckFindsWhatAnotherWriterAdded(t *testing.T) {
	d := newDestination(exact)
	l := d.load(t, lookup.Options{Memory: 1 << 20})
	c := claim(t, l, "a", "b")
	d.insert("b")
	if found, err := c.Recheck(t.Context()); !found || err != nil {
		t.Fatalf("Recheck gave %v, %v", found, err)
	}
	c.Release()
	wantVerdicts(t, claim(t, l, "a", "b").Answer, lookup.New, lookup.Present)
}

func TestEveryKeyArrivesOnceAtAnyBudget(t *testing.T) {
	integer := func(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }
	for name, kind := range map[string]struct {
		options   lookup.Options
		canonical func(string) string
		key       func(*rand.Rand) string
	}{
		"dense integers":     {lookup.Options{Integers: true}, exact, func(r *rand.Rand) string { return integer(r.Uint64N(30000)) }},
		"scattered integers": {lookup.Options{Integers: true}, exact, func(r *rand.Rand) string { return integer(r.Uint64N(30000) * 0x9e3779b97f4a7c15) }},
		"text": {lookup.Options{}, exact, func(r *rand.Rand) string {
			if n := r.IntN(30000); n > 3 {
				return fmt.Sprint("k", n)
			}
			return strings.Repeat("x", r.IntN(3)*40000)
		}},
		"twins":      {lookup.Options{Fold: fold}, caseless, func(r *rand.Rand) string { return fmt.Sprint([]string{"k", "K", "k-"}[r.IntN(3)], r.IntN(15000)) }},
		"unfoldable": {lookup.Options{Fold: fold}, caseless, func(r *rand.Rand) string { return fmt.Sprint([]string{"k", "K~"}[r.IntN(5000)/4999], r.IntN(15000)) }},
	} {
		for _, memory := range []int64{1 << 10, 300 << 10, 64 << 20} {
			t.Run(fmt.Sprint(name, " in ", memory), func(t *testing.T) {
				random := rand.New(rand.NewPCG(1, uint64(memory)))
				d, want := newDestination(kind.canonical), map[string]bool{}
				for range 5000 {
					if key := kind.key(random); !want[kind.canonical(key)] {
						d.insert(key)
						want[kind.canonical(key)] = true
					}
				}
				kind.options.Memory = memory
				l := d.load(t, kind.options)
				var ranges sync.WaitGroup
				for n := range 40 {
					keys := new(lookup.Keys)
					for range 500 {
						key := kind.key(random)
						keys.Add([]byte(key))
						want[kind.canonical(key)] = true
					}
					ranges.Go(func() { write(t, l, d, keys, n%3 == 0) })
				}
				ranges.Wait()
				if len(d.rows) != len(want) || len(d.held) != len(want) {
					t.Errorf("%d rows with %d keys, want %d", len(d.rows), len(d.held), len(want))
				}
			})
		}
	}
}

func write(t *testing.T, l *lookup.Lookup, d *destination, keys *lookup.Keys, rollBackFirst bool) {
	c, err := l.Claim(t.Context(), keys)
	switch {
	case err != nil:
		t.Error(err)
	case rollBackFirst:
		c.Release()
		write(t, l, d, keys, false)
	default:
		for _, i := range c.Fresh() {
			d.insert(string(keys.At(i)))
		}
		c.Commit()
	}
}

func TestCachedIsExactInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var all, held []string
	for n := range 20000 {
		all = append(all, strings.Repeat("\x01", n%3*70)+fmt.Sprint(n/3))
		if random.IntN(10) > 0 {
			held = append(held, all[n])
		}
	}
	d := newDestination(exact, held...)
	cached := d.load(t, lookup.Options{Memory: 64 << 20}).Cached()
	for range 2 {
		for _, key := range append(all, "") {
			if got := cached([]byte(key)); got != (d.held[key] > 0) {
				t.Fatalf("%q: cached is %v", key, got)
			}
		}
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	}
}
