package upgradetest

import (
	"fmt"
	"strings"
	"testing"

	"deltasync/sync"
)

func TestAFailureThatTheReleaseStoredIsNeverShownAndIsErased(t *testing.T) {
	continued(t, finished, func(t *testing.T, s *site) {
		const ssn = "123-45-6789"
		s.Exec(t, "UPDATE deltasync_runs SET failure = 'row id=7: column ssn: "+ssn+" is no int'")
		history, err := sync.Status(t.Context(), s.job)
		must(t, err)
		if shown := fmt.Sprintf("%+v", history); strings.Contains(shown, ssn) || !strings.Contains(shown, "see the log") {
			t.Errorf("status gave %s", shown)
		}
		s.run()
		s.want("SELECT failure FROM deltasync_runs WHERE run_no = 1", "see the log of that run")
	})
}
