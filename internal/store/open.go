package store

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/store/backend"
	"github.com/hudictl/hudictl/internal/store/local"
	"github.com/hudictl/hudictl/internal/store/mem"
)

func init() { backend.Register(mem.Open, "mem") }

// A scheme has two letters or more, which tells it from a Windows drive.
var urlStart = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+):/`)

// Open returns the store at a path or URL. It creates nothing and makes no request.
// Schemes other than file and mem need their driver package to be imported.
func Open(ctx context.Context, location string, opts Options) (*Store, error) {
	mount, err := mountAt(ctx, location)
	if _, sorted := errors.AsType[*fault.Error](err); sorted {
		return nil, err
	}
	if backend.IsCredentialsError(err) {
		return nil, fault.Failed.New("bad_credentials", "cannot open %q: %w; correct the credentials",
			phrase.Location(location), err)
	}
	if err != nil {
		return nil, fault.Usage.New("bad_location", "cannot open %q: %s", phrase.Location(location), err.Error())
	}
	dir, _ := mount.Driver.(*local.Dir)
	return &Store{
		progress: new(atomic.Uint64), outage: new(outage),
		driver: mount.Driver, dir: dir, prefix: mount.Prefix, location: mount.Location, opts: opts,
		ownConditions: dir != nil || strings.HasPrefix(mount.Location, "mem:"),
		room:          spill.NewRoom(opts.Memory),
	}, nil
}

func mountAt(ctx context.Context, location string) (backend.Mount, error) {
	if location == "" {
		return backend.Mount{}, errors.New("the table's location is empty; give a path or a URL")
	}
	start := urlStart.FindStringSubmatch(location)
	if start == nil {
		return mountDir(location)
	}
	u, err := parseURL(strings.ToLower(start[1]), location[len(start[1])+1:])
	if err != nil {
		return backend.Mount{}, err
	}
	if u.Scheme == "file" {
		return mountFileURL(u)
	}
	open := backend.Lookup(u.Scheme)
	switch {
	case open != nil && strings.Contains(u.User.Username()+u.Host, ":"):
		return backend.Mount{}, errors.New(
			"a bucket's name has no colon; credentials go in the environment, and a server's address in ?endpoint=")
	case open == nil && backend.Lookup("s3") == nil:
		return backend.Mount{}, fault.Usage.New("unsupported_store",
			"this program cannot open %s://; for buckets it must import github.com/hudictl/hudictl/table/stores", u.Scheme)
	case open == nil:
		return backend.Mount{}, fault.Usage.New("unsupported_store",
			"%s:// is not a store that hudictl knows; use a path, or a file://, s3://, gs:// or azblob:// URL", u.Scheme)
	case u.Host == "" && u.Scheme != "mem":
		return backend.Mount{}, errors.New("the URL names no bucket; write it as " + u.Scheme + "://BUCKET/PATH")
	case !fs.ValidPath(backend.NewMount(nil, "", u).Prefix + "x"):
		return backend.Mount{}, errors.New(`a path in a bucket cannot contain "." or ".."`)
	}
	return open(ctx, u)
}

// parseURL takes a path in a bucket literally, as Hadoop and the clouds' own tools do: in
// s3://b/a%20b#1 the key has both signs.
func parseURL(scheme, rest string) (*url.URL, error) {
	u := &url.URL{Scheme: scheme}
	u.Path, u.RawQuery, _ = strings.Cut(rest, "?")
	if err := checkQuery(u.RawQuery); err != nil {
		return nil, err
	}
	if rest, ok := strings.CutPrefix(u.Path, "//"); ok {
		u.Host, u.Path, _ = strings.Cut(rest, "/")
		u.Path = "/" + u.Path
	}
	if user, host, ok := strings.Cut(u.Host, "@"); ok {
		u.User, u.Host = url.User(user), host
	}
	return u, nil
}

// checkQuery refuses a server's address with a malformed password, which the drivers' errors would show in pieces.
func checkQuery(raw string) error {
	query, err := url.ParseQuery(raw)
	for name, values := range query {
		malformed := func(value string) bool {
			server, err := url.Parse(value)
			return strings.Contains(value, "@") && (name == "domain" || name == "endpoint" && (err != nil || server.User == nil))
		}
		if strings.Contains(name, "@") || slices.ContainsFunc(values, malformed) {
			return errors.New("the server's address is not a valid URL; credentials go in the environment")
		}
	}
	return err
}

func mountFileURL(u *url.URL) (backend.Mount, error) {
	path := u.Path
	if decoded, err := url.PathUnescape(path); err == nil {
		path = decoded
	}
	switch {
	case u.User != nil || strings.Contains(u.Host, ":") && strings.Contains(path, "@"):
		return backend.Mount{}, errors.New("a file URL has no user or password; write it as file:///PATH")
	case u.Host == "." || u.Host == "..":
		path = u.Host + path
	case u.Host != "" && u.Host != "localhost":
		return backend.Mount{}, errors.New("a file URL has three slashes, as in file:///" + u.Host + path)
	case filepath.VolumeName(path[1:]) != "":
		path = path[1:]
	}
	return mountDir(filepath.FromSlash(path))
}

func mountDir(path string) (backend.Mount, error) {
	dir, err := local.Open(path)
	if err != nil {
		return backend.Mount{}, err
	}
	return backend.Mount{Driver: dir, Location: dir.Root()}, nil
}

// Sub returns the store of a table that lies in a directory of this one, as a metadata table does.
// The two share their connections, so only the outer one is closed. Intercept sees the outer one's keys.
func (s *Store) Sub(dir string) *Store {
	prefix := dirPrefix(dir)
	sub := *s
	sub.prefix, sub.location = s.prefix+prefix, s.name(prefix[:len(prefix)-1])
	if intercept := s.opts.Intercept; intercept != nil {
		sub.opts.Intercept = func(ctx context.Context, r Request, do func() error) error {
			r.Key = prefix + r.Key
			return intercept(ctx, r, do)
		}
	}
	return &sub
}
