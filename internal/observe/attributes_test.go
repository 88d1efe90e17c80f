package observe

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
)

func TestAnAddressIsTakenApartForSpans(t *testing.T) {
	// Each is the namespace, the system, and any host and port.
	for address, want := range map[string]string{
		"postgres://db.example:5432/erp":           "erp postgresql db.example 5432",
		"postgres://[::1]:5433/erp":                "erp postgresql ::1 5433",
		"postgres:///run/postgresql:5432/erp":      "erp postgresql /run/postgresql 5432",
		"sqlserver://db.example:1433?database=a:b": "a:b microsoft.sql_server db.example 1433",
		"sqlserver://db.example/PROD?database=erp": "PROD|erp microsoft.sql_server db.example",
		"sqlserver://db.example:1433":              "microsoft.sql_server db.example 1433",
		`sqlite:C:\data\erp.db`:                    `C:\data\erp.db sqlite`,
	} {
		var got []string
		set := attribute.NewSet(databaseAttributes(address)...)
		for _, a := range set.ToSlice() {
			got = append(got, a.Value.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}
