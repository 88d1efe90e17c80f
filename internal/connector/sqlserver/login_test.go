package sqlserver

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"deltasync/internal/connector"
)

var serialNumber = []byte{0x7F, 1, 2, 3, 4, 5}

func selfSigned(t *testing.T) *tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{SerialNumber: new(big.Int).SetBytes(serialNumber), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func TestRowsAreEncryptedAndTheCertificateIsCheckedByDefault(t *testing.T) {
	certificate, file := selfSigned(t), filepath.Join(t.TempDir(), "server.pem")
	check(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600))
	for settings, encrypted := range map[string]bool{
		"TrustServerCertificate=true": true, "certificate=" + url.QueryEscape(file): true,
		"Encrypt=False": false, "encrypt=optional&TrustServerCertificate=false": false, "Use+Encryption+for+Data=False": false, "encrypt=disable": false,
	} {
		server := (&tdsListener{certificate: certificate}).start(t)
		connectTo(t, server.url(settings))
		equal(t, fmt.Sprint(settings, server.count(&server.inClear) == 0), fmt.Sprint(settings, encrypted))
	}

	server := (&tdsListener{certificate: certificate}).start(t)
	_, err := Open(t.Context(), server.url(""), connector.Options{})
	wantError(t, err, connector.Invalid, "TrustServerCertificate=true")
	equal(t, server.count(&server.logins), 0)

	server = new(tdsListener).start(t)
	_, err = Open(t.Context(), server.url(""), connector.Options{})
	wantError(t, err, connector.Invalid, "encrypt=false")
	equal(t, server.count(&server.logins), 0)
	connectTo(t, server.url("encrypt=false"))
}

func TestACertificateMayHaveANegativeSerialNumber(t *testing.T) {
	certificate := selfSigned(t)
	der := certificate.Certificate[0]
	der[bytes.Index(der, serialNumber)] = 0xF0
	equal(t, must(x509.ParseCertificate(der))(t).SerialNumber.Sign(), -1)
	connectTo(t, (&tdsListener{certificate: certificate}).start(t).url("TrustServerCertificate=true"))
}

func TestAServerThatSignsOnlyWithSHA1GetsAHint(t *testing.T) {
	certificate := selfSigned(t)
	certificate.SupportedSignatureAlgorithms = []tls.SignatureScheme{tls.ECDSAWithSHA1}
	_, err := Open(t.Context(), (&tdsListener{certificate: certificate}).start(t).url("TrustServerCertificate=true"), connector.Options{})
	wantError(t, err, connector.Fatal, "GODEBUG=tlssha1=1")
}

func TestLoginsWithATicketKeepToTheFirstPacketSize(t *testing.T) {
	for _, text := range []string{
		"Server=db;Integrated Security=SSPI;Packet Size=32767", `Server=db;User ID=CORP\etl;Password=hush`,
		"sqlserver://etl@db?authenticator=krb5", "sqlserver://id@db?fedauth=ActiveDirectoryManagedIdentity",
	} {
		_, config := configOf(t, text)
		equal(t, config.PacketSize, 4096)
	}
}

// The Azure CLI here is a script, so nothing leaves this machine.
func TestALargeEntraTokenLogsInAndIsFetchedOnce(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for the Azure CLI is a shell script")
	}
	for lifetime, fetches := range map[time.Duration]int{time.Hour: 1, time.Minute: 3} {
		dir := t.TempDir()
		calls := filepath.Join(dir, "calls")
		script := fmt.Sprintf("#!/bin/sh\necho \"$*\" >> '%s'\necho '{\"accessToken\": \"%s\", \"expires_on\": %d}'\n",
			calls, strings.Repeat("t", 3000), time.Now().Add(lifetime).Unix())
		check(t, os.WriteFile(filepath.Join(dir, "az"), []byte(script), 0o700))
		t.Setenv("PATH", dir)

		server := (&tdsListener{certificate: selfSigned(t), entra: true}).start(t)
		db := connectTo(t, server.url("fedauth=ActiveDirectoryAzCli&TrustServerCertificate=true"))
		for range 2 {
			db.pool.flush()
			check(t, db.Ping(t.Context(), 1))
		}
		equal(t, server.count(&server.logins), 3)
		equal(t, strings.Count(string(must(os.ReadFile(calls))(t)), "--resource https://sql.invalid\n"), fetches)
	}
}
