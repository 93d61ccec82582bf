package servers

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/hudictl/hudictl/internal/testkit/storetest"
)

// SeaweedFS runs the program weed, which takes up to 20 s to accept its first write.
func SeaweedFS(t testing.TB) storetest.Table {
	t.Helper()
	program, ports := find(t, "weed"), freePorts(t, 4)
	address := "127.0.0.1:" + ports[3]
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: aws.String("http://" + address), UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(storetest.AccessKey, storetest.SecretKey, ""),
	})
	ready := func(ctx context.Context) error {
		_, _ = client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(Bucket)}) // the writes tell
		// The stall comes with one of the first few writes.
		for range 8 {
			_, err := client.PutObject(ctx, &s3.PutObjectInput{
				Bucket: aws.String(Bucket), Key: aws.String(fmt.Sprint("ready/", rand.Int())), Body: bytes.NewReader([]byte("x")),
				IfNoneMatch: aws.String("*"),
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	run(t, ready, nil, program, "server", "-dir="+t.TempDir(), "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=32",
		"-master.port="+ports[0], "-volume.port="+ports[1], "-filer.port="+ports[2], "-s3", "-s3.port="+
			ports[3], "-s3.port.iceberg=0")
	return s3Table(storetest.NewProxy(t, storetest.Forward(t, address)))
}

// Azurite runs the program azurite-blob.
func Azurite(t testing.TB) storetest.Table {
	t.Helper()
	program, port := find(t, "azurite-blob"), freePorts(t, 1)[0]
	key, err := container.NewSharedKeyCredential(storetest.AzureAccount, storetest.AzureKey)
	if err != nil {
		t.Fatal(err)
	}
	options := &container.ClientOptions{}
	options.Retry.MaxRetries = -1
	client, err := container.NewClientWithSharedKeyCredential("http://127.0.0.1:"+port+"/"+storetest.AzureAccount+"/"+
		Bucket, key, options)
	if err != nil {
		t.Fatal(err)
	}
	ready := func(ctx context.Context) error {
		if _, err := client.Create(ctx, nil); !bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
			return err
		}
		return nil
	}
	run(t, ready, []string{"AZURITE_ACCOUNTS=" + storetest.AzureAccount + ":" + storetest.AzureKey}, program,
		"--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck",
		"--silent")
	proxy := storetest.NewProxy(t, storetest.Forward(t, "127.0.0.1:"+port))
	return storetest.Table{URL: "azblob://" + Bucket + "/" + Path + "?protocol=http&localemu=true&domain=" + proxy.Address,
		Env: storetest.Env(), Proxy: proxy}
}

func find(t testing.TB, name string) string {
	t.Helper()
	program, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("skipped: needs %s on the PATH", name)
	}
	return program
}

// freePorts picks below the kernel's own range, and leaves room for the port 10000 higher that weed also takes.
func freePorts(t testing.TB, n int) []string {
	t.Helper()
	var ports []string
	for try := 0; len(ports) < n; try++ {
		if try == 1000 {
			t.Fatal("no free port")
		}
		port, free := 12000+rand.N(10000), true
		for _, p := range []int{port, port + 10000} {
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", p))
			if err != nil {
				free = false
				continue
			}
			defer listener.Close()
		}
		if free {
			ports = append(ports, strconv.Itoa(port))
		}
	}
	return ports
}

// run starts a server, waits until ready succeeds, and kills the server when the test ends.
func run(t testing.TB, ready func(context.Context) error, env []string, program string, args ...string) {
	t.Helper()
	var output bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env = append(append(os.Environ(), storetest.Env()...), env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ctx, exited := context.WithTimeout(t.Context(), 3*time.Minute)
	done := make(chan struct{})
	go func() { _ = cmd.Wait(); exited(); close(done) }()
	kill := func() { _ = cmd.Process.Kill(); <-done }
	t.Cleanup(kill)
	for err := ready(ctx); err != nil; err = ready(ctx) {
		if ctx.Err() != nil {
			kill()
			t.Fatalf("%s did not start: %v\n%s", program, err, &output)
		}
		time.Sleep(200 * time.Millisecond)
	}
}
