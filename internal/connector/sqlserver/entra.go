package sqlserver

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/microsoft/go-mssqldb/msdsn"
	"golang.org/x/sync/semaphore"
)

// entraTokens lets the connections to one server share a token. The driver
// would ask Entra ID for each, which is slow and is throttled.
type entraTokens struct {
	// credential gets the tenant that the server names.
	credential func(tenant string) (azcore.TokenCredential, error)

	fetching *semaphore.Weighted
	asked    [2]string
	token    azcore.AccessToken
}

// entraMode is fedauth in one spelling.
func entraMode(p map[string]string) string {
	return strings.ToLower(strings.ReplaceAll(p["fedauth"], " ", ""))
}

// newEntraTokens returns nil for a mode or an option that is left to the driver.
// A managed identity is one, since its library keeps tokens for the whole process.
func newEntraTokens(p map[string]string) *entraTokens {
	if p["clientcertpath"]+p["additionallyallowedtenants"]+p["disableinstancediscovery"] != "" {
		return nil
	}
	tokens := &entraTokens{fetching: semaphore.NewWeighted(1)}
	switch entraMode(p) {
	case "activedirectorydefault", "activedirectoryintegrated":
		tokens.credential = func(string) (azcore.TokenCredential, error) { return azidentity.NewDefaultAzureCredential(nil) }
	case "activedirectoryazcli":
		tokens.credential = func(string) (azcore.TokenCredential, error) { return azidentity.NewAzureCLICredential(nil) }
	case "activedirectoryserviceprincipal", "activedirectoryapplication":
		client, own, _ := strings.Cut(p[msdsn.UserID], "@")
		tokens.credential = func(tenant string) (azcore.TokenCredential, error) {
			return azidentity.NewClientSecretCredential(cmp.Or(own, tenant), client, p[msdsn.Password], nil)
		}
	default:
		return nil
	}
	return tokens
}

// get returns a token for the resource and the issuer that a server names.
func (e *entraTokens) get(ctx context.Context, resource, issuer string) (string, error) {
	const margin, wholeScope = 5 * time.Minute, "/.default"
	if err := e.fetching.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer e.fetching.Release(1)
	asked := [2]string{resource, issuer}
	if asked == e.asked && time.Until(e.token.ExpiresOn) > margin {
		return e.token.Token, nil
	}
	credential, err := e.credential(path.Base(issuer))
	if err != nil {
		return "", err
	}
	e.asked = asked
	e.token, err = credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{strings.TrimSuffix(resource, wholeScope) + wholeScope}})
	return e.token.Token, err
}
