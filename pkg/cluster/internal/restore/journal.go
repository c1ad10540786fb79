// Package restore replaces the state in all nodes of a cluster, so that a kill leaves either the old state or the new.
package restore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/localkube/localkube/internal/feature/snapshot"
	"github.com/localkube/localkube/internal/sys/atomicfile"
	"github.com/localkube/localkube/internal/sys/kube"
	"github.com/localkube/localkube/pkg/cluster/internal/handle"
	"github.com/localkube/localkube/pkg/cluster/internal/midupgrade"
	"github.com/localkube/localkube/pkg/failure"
)

// journalFormat 2 added Rewinding, which the first release would take for no change at all.
const journalFormat = 2

// Phase is how far a change of state has come. The zero value means that none is under way.
type Phase string

const (
	// Staging: the present state counts, and a start clears away what was staged.
	Staging Phase = "staging"
	// Cloning: the cluster has no state yet, and a start stages the snapshot again.
	Cloning Phase = "cloning"
	// Switching: every node holds the next state, and a start finishes the switch to it.
	Switching Phase = "switching"
	// Rewinding: the running cluster may be part way to the next state, and a start stages that state and switches to it.
	Rewinding Phase = "rewinding"
)

// Journal makes a change of state atomic over all nodes: it is decided by the one write that sets Switching or Rewinding.
type Journal struct {
	FormatVersion int
	// ClonedFrom lets the command that made a clone be repeated.
	ClonedFrom string `json:",omitempty"`
	Phase      Phase  `json:"Step,omitempty"`
	// Snapshot names the state of a rewind, unless that is a new cluster's.
	Snapshot string `json:",omitempty"`
	// The rest is what the switch needs, so that it does not depend on the snapshot any more.
	Renamings map[string]snapshot.Renaming `json:",omitempty"`
	Addons    map[string]bool              `json:",omitempty"`
	Applied   []kube.Ref                   `json:",omitempty"`
}

func journalPath(c *handle.Cluster) string { return c.File("restore.json") }

// ReadJournal returns the zero Journal for a cluster that has none.
func ReadJournal(c *handle.Cluster) (Journal, error) {
	var found Journal
	data, err := os.ReadFile(journalPath(c))
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	} else if err == nil {
		err = json.Unmarshal(data, &found)
	}
	if found.FormatVersion > journalFormat {
		return found, failure.HostProfile.Errorf("%s was saved by a newer localkube", journalPath(c)).WithAdvice("Use that newer localkube for this profile.")
	}
	if err != nil {
		return found, failure.HostProfile.Errorf("reading %s: %w", journalPath(c), err).
			WithAdvice("Remove the file, and repeat any restore or reset that was cut short.")
	}
	return found, nil
}

// Note replaces the journal, and removes its file if there is nothing to say.
func (j *Journal) Note(c *handle.Cluster, next Journal) error {
	next.FormatVersion, next.ClonedFrom = journalFormat, j.ClonedFrom
	data, err := json.Marshal(next)
	switch {
	case err != nil:
	case next.Phase == "" && next.ClonedFrom == "":
		err = atomicfile.Remove(journalPath(c))
	default:
		err = atomicfile.WritePrivate(journalPath(c), data)
	}
	if err != nil {
		return failure.HostHome.Wrap(fmt.Errorf("writing %s: %w", journalPath(c), err))
	}
	*j = next
	if next.Phase == Rewinding {
		return nil
	}
	return dropTarget(c)
}

// ExpectNoSwitch keeps a cluster whose state is about to be thrown away from passing for one that works.
// So it does with one that is half upgraded.
func ExpectNoSwitch(c *handle.Cluster) error {
	if err := midupgrade.Refuse(c); err != nil {
		return err
	}
	found, err := ReadJournal(c)
	if err == nil && found.Phase != "" && found.Phase != Staging {
		return failure.GuestNotRunning.Errorf("cluster %q is half way to another state", c.Name).
			WithAdvice("Finish that with `localkube start -p %s`.", c.Name)
	}
	return err
}
