// Package servers starts blob servers for tests, on loopback ports, until the test ends.
// To open their tables, a process also imports the drivers: package table/stores.
package servers

import (
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/hudictl/hudictl/internal/testkit/storetest"
)

// Every table is at this path in this bucket.
const (
	Bucket = "bkt"
	Path   = "lake/trips"
)

// Server is one kind of blob server.
type Server struct {
	Name  string
	Start func(t testing.TB) storetest.Table
}

// All lists the servers. Those that need a program skip the test where it is not on the PATH.
var All = []Server{{"gofakes3", FakeS3}, {"fake-gcs-server", FakeGCS}, {"seaweedfs", SeaweedFS}, {"azurite", Azurite}}

// FakeS3 runs gofakes3 in this process. It checks no credentials.
func FakeS3(t testing.TB) storetest.Table {
	t.Helper()
	objects := s3mem.New()
	if err := objects.CreateBucket(Bucket); err != nil {
		t.Fatal(err)
	}
	return s3Table(storetest.NewProxy(t, gofakes3.New(objects).Server()))
}

func s3Table(proxy *storetest.Proxy) storetest.Table {
	return storetest.Table{URL: "s3://" + Bucket + "/" + Path + "?endpoint=http://" + proxy.Address, Env: storetest.Env(),
		Proxy: proxy}
}

// FakeGCS runs fake-gcs-server in this process.
func FakeGCS(t testing.TB) storetest.Table {
	t.Helper()
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{Scheme: "http", Host: "127.0.0.1",
		PublicHost: "127.0.0.1"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: Bucket})
	proxy := storetest.NewProxy(t, server.HTTPHandler())
	return storetest.Table{
		URL:   "gs://" + Bucket + "/" + Path + "?anonymous=true&endpoint=http://" + proxy.Address,
		Env:   append(storetest.Env(), "STORAGE_EMULATOR_HOST="+proxy.Address),
		Proxy: proxy,
	}
}
