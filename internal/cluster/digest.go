package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"

	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/sync"
)

// jobDigest is the same on two machines whose jobs do the same. It leaves out
// secrets, folders and tuning.
func jobDigest(ctx context.Context, job sync.Job) string {
	addresses := map[string]string{"": ""}
	address := func(url string) string {
		if _, known := addresses[url]; !known {
			// A database that is down is for the run to report.
			addresses[url] = ""
			if db, err := open.Database(ctx, url, connector.Options{Application: "deltasync/" + job.Name, Workers: 1, Create: true}); err == nil {
				addresses[url] = db.Address()
				_ = db.Close() // nothing was written
			}
		}
		return addresses[url]
	}
	parts := job.Split()
	for i := range parts {
		part := &parts[i]
		part.Workers, part.Memory, part.StopAfter = 0, 0, 0
		part.Source.File, part.Rejects.File = filepath.Base(part.Source.File), filepath.Base(part.Rejects.File)
		part.Source.URL, part.Destination.URL = address(part.Source.URL), address(part.Destination.URL)
		part.Destination.Map = withAddresses(part.Destination.Map, address)
	}
	text, _ := json.Marshal(parts) // a Job is plain data
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func withAddresses(mappings map[string]sync.Mapping, address func(url string) string) map[string]sync.Mapping {
	plain := map[string]sync.Mapping{}
	for name, mapping := range mappings {
		if mapping.Lookup != nil {
			lookup := *mapping.Lookup
			lookup.URL, lookup.Match = address(lookup.URL), withAddresses(lookup.Match, address)
			mapping.Lookup = &lookup
		}
		plain[name] = mapping
	}
	return plain
}
