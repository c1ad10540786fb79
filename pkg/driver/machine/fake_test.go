//go:build unix

package machine

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/rpc"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/docker/machine/libmachine/drivers"
	rpcdriver "github.com/docker/machine/libmachine/drivers/rpc"
	"github.com/docker/machine/libmachine/mcnflag"
	"github.com/docker/machine/libmachine/state"
)

// The test binary is also the plugin. Its machines are the files of a folder, and it misbehaves as told.
const cloudVariable, faultVariable = "FAKE_CLOUD", "FAKE_FAULT"

func fault(name string) bool { return os.Getenv(faultVariable) == name }

type fakeDriver struct {
	drivers.Driver `json:"-"`

	MachineName, StorePath string
	Token, Region          string
	Size                   int
	Backups                bool
	Tags                   []string
	// ID is all that finds the machine again.
	ID     string
	Starts int
}

func (d *fakeDriver) GetCreateFlags() []mcnflag.Flag {
	return []mcnflag.Flag{
		mcnflag.StringFlag{Name: "fake-token", EnvVar: "FAKE_TOKEN"},
		mcnflag.StringFlag{Name: "fake-region", Value: "north"},
		mcnflag.IntFlag{Name: "fake-size", Value: 2, EnvVar: "FAKE_SIZE"},
		mcnflag.BoolFlag{Name: "fake-backups"},
		mcnflag.StringSliceFlag{Name: "fake-tag", EnvVar: "FAKE_LABELS, FAKE_TAGS"},
	}
}

func (d *fakeDriver) SetConfigFromFlags(flags drivers.DriverOptions) error {
	d.Token, d.Region, d.Size = flags.String("fake-token"), flags.String("fake-region"), flags.Int("fake-size")
	d.Backups, d.Tags = flags.Bool("fake-backups"), flags.StringSlice("fake-tag")
	if d.Token == "" {
		return errors.New("fake driver requires the --fake-token option")
	}
	return nil
}

func (d *fakeDriver) PreCreateCheck() error {
	fmt.Fprintln(os.Stderr, "signing in with", d.Token)
	if fault("no account") {
		return fmt.Errorf("401 for the token %q", d.Token)
	}
	_, err := os.Stat(filepath.Join(d.StorePath, "machines", d.MachineName))
	return err
}

func (d *fakeDriver) path() string { return filepath.Join(os.Getenv(cloudVariable), d.ID) }

func (d *fakeDriver) set(to state.State) error {
	return os.WriteFile(d.path(), []byte(strconv.Itoa(int(to))), 0o600)
}

func (d *fakeDriver) Create() error {
	d.ID = strconv.Itoa(os.Getpid())
	if err := d.set(state.Running); err != nil {
		return err
	}
	fmt.Fprintln(os.Stdout, "waiting for an address")
	switch {
	case fault("create fails"):
		return errors.New("quota exceeded")
	case fault("create hangs"):
		select {}
	case fault("create crashes"):
		for {
			if saved, _ := os.ReadFile(filepath.Join(d.StorePath, "machine.json")); strings.Contains(string(saved), `"`+d.ID+`"`) {
				go panic("lost my mind")
			}
			time.Sleep(10 * time.Millisecond)
		}
	case fault("create awaits a heartbeat"):
		<-heartbeats
	}
	return nil
}

func (d *fakeDriver) GetState() (state.State, error) {
	data, _ := os.ReadFile(d.path())
	number, _ := strconv.Atoi(string(data))
	return state.State(number), nil
}

func (d *fakeDriver) Start() error {
	d.Starts++
	return d.set(state.Running)
}

func (d *fakeDriver) Stop() error {
	if refusal, refuses := strings.CutPrefix(os.Getenv(faultVariable), "stop: "); refuses {
		return errors.New(refusal)
	}
	return d.set(state.Stopped)
}

func (d *fakeDriver) Remove() error {
	if fault("remove fails") {
		return errors.New("503 try later")
	}
	return os.Remove(d.path())
}

func (d *fakeDriver) GetSSHUsername() string {
	if fault("user crashes") {
		panic("no user")
	}
	return "admin"
}

type futureServer struct{}

func (futureServer) GetVersion(_ *struct{}, version *int) error {
	*version = 2
	return nil
}

var heartbeats chan bool

// serveUnusually speaks the protocol as libmachine's own server does not.
func serveUnusually() error {
	server := rpcdriver.NewRPCServerDriver(&fakeDriver{})
	heartbeats = server.HeartbeatCh
	var err error
	switch {
	case fault("old"):
		err = rpc.RegisterName(rpcdriver.RPCServiceNameV0, server)
	case fault("future"):
		err = rpc.RegisterName(rpcdriver.RPCServiceNameV1, futureServer{})
	default:
		err = rpc.RegisterName(rpcdriver.RPCServiceNameV1, server)
	}
	if err != nil {
		return err
	}
	rpc.HandleHTTP()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stdout, "a banner\r\n%s\r\n", listener.Addr())
	go func() { _ = http.Serve(listener, nil) }()
	<-server.CloseCh
	return nil
}
