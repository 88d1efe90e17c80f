package ssis_test

import (
	"strings"
	"testing"

	"deltasync/internal/ssis"
	x "deltasync/internal/ssis/ssistest"
)

func nestedFilter(depth int) x.Part {
	return x.Flow("Load", func(s x.Stream) {
		s.Query("ERP", "SELECT Id FROM T WHERE "+strings.Repeat("(Id > 0 AND ", depth)+"Id < 9"+strings.Repeat(")", depth), "Id i4").Into("To", "T", "Id")
	})
}

func TestAPackageOverALimitIsRefusedByName(t *testing.T) {
	for limit, part := range map[string]x.Part{
		"200 nested parentheses":    nestedFilter(10_000),
		"5000 tasks and components": x.Raw(strings.Repeat("<DTS:Executable/>", 6_000)),
		"250000 XML elements":       x.Raw(strings.Repeat("<a/>", 250_000)),
		"200 nested XML elements":   x.Raw(strings.Repeat("<a>", 300) + strings.Repeat("</a>", 300)),
	} {
		_, err := ssis.Import([]string{x.Save(t, t.TempDir(), "a.dtsx", x.Package(part))})
		if err == nil || !strings.Contains(err.Error(), "a.dtsx: it is over the limit of "+limit) {
			t.Errorf("got %v, want the limit of %s", err, limit)
		}
	}
}

func TestAFilterAtTheLimitOfNestingIsConverted(t *testing.T) {
	convert(t, nestedFilter(200)).runs("Id < 9")
}
