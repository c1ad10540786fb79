package cluster

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/kubeconfig"
	"github.com/localkube/localkube/pkg/profile"
)

// withDefaults suits a test: it shares the command line's cache, and keeps clear of the user's clusters and kubeconfig.
func (o Options) withDefaults() (Options, error) {
	if o.Getenv == nil {
		o.Getenv = os.Getenv
	}
	if o.Name == "" {
		o.Name = "test-" + strings.ToLower(rand.Text()[:8])
	}
	if err := profile.ValidateName(o.Name); err != nil {
		return o, err
	}
	if o.Home == "" {
		var err error
		if o.Home, err = defaultHome(o.Getenv); err != nil {
			return o, failure.HostHome.Errorf("finding the state folder: %w", err).WithAdvice("Set Options.Home or LOCALKUBE_HOME.")
		}
	}
	if reflect.ValueOf(o.Kubeconfig).IsZero() {
		o.Kubeconfig = kubeconfig.Only(ownKubeconfig(o.Home, o.Name)).ForProfile(o.Home.Dir(o.Name))
	}
	return o, nil
}

func defaultHome(getenv func(string) string) (_ profile.Home, err error) {
	const stateFolder = ".localkube"
	folder := getenv("LOCALKUBE_HOME")
	if folder == "" {
		if folder, err = os.UserHomeDir(); err != nil {
			return "", err
		}
	}
	if folder, err = filepath.Abs(folder); filepath.Base(folder) != stateFolder {
		folder = filepath.Join(folder, stateFolder)
	}
	return profile.Home(folder), err
}

func ownKubeconfig(home profile.Home, name string) string {
	return filepath.Join(home.Dir(name), "kubeconfig")
}
