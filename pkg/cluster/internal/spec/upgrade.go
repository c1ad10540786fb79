package spec

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/localkube/localkube/internal/node/kubeversion"
	"github.com/localkube/localkube/pkg/cluster/internal/apply"
	"github.com/localkube/localkube/pkg/cluster/internal/midupgrade"
	"github.com/localkube/localkube/pkg/cluster/internal/restore"
	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

// widestSkew is how many minor versions Kubernetes lets a kubelet be older than its API server.
const widestSkew = 3

// Upgrade is what a start has to do about versions before it goes on as any other. Beside that,
// it finishes what the profile's journal holds.
type Upgrade struct {
	// Versions has each one to go through. With none, there are at most workers to bring up to the cluster's.
	Versions  []string
	BaseImage string
	// GiveUp asks for the way back from an upgrade that was cut short.
	GiveUp bool
	// Tuning is what the new version boots with. See Bare.
	Tuning profile.Tuning
}

// settleVersion takes a version that is not the cluster's out of the settings, if an upgrade leads there.
func (s *Spec) settleVersion(context.Context) error {
	settings, asked := &s.Settings, ""
	if settings.KubernetesVersion != nil {
		asked = *settings.KubernetesVersion
	}
	if s.Saved == nil || s.Saved.KubernetesConfig.KubernetesVersion == "" {
		if asked == kubeversion.Stable {
			settings.KubernetesVersion = new(kubeversion.Default)
		}
		return nil
	}
	present, unfinished := s.Saved.KubernetesConfig.KubernetesVersion, s.Saved.Upgrade
	if asked == kubeversion.Stable {
		if len(kubeversion.Route(present, kubeversion.Default)) > 0 {
			s.cluster.Report.Info("The cluster keeps Kubernetes %s. To upgrade it, name the version: --kubernetes-version=%s", present, kubeversion.Default)
		}
		settings.KubernetesVersion, asked = nil, ""
	}
	// A cluster that is on its way back can take any state that fits it, should the saved one be lost.
	if unfinished != nil && (s.Replace != nil && !unfinished.Returning || s.addsNodes()) {
		return midupgrade.Refuse(s.cluster)
	} else if unfinished != nil && !unfinished.Returning {
		return s.takeUp(*unfinished, asked)
	}
	versions := kubeversion.Route(present, asked)
	if len(versions) > 0 && !s.ChangeVersion {
		return failure.VersionUnsupported.Errorf("cluster %q runs Kubernetes %s, and its settings ask for %s", s.Saved.Name, present, asked).
			WithAdvice("Only the flag upgrades a cluster: `localkube start -p %s --kubernetes-version=%s`. To keep its version, take that setting out of the environment or the --config file.",
				s.Saved.Name, asked)
	}
	s.ControlPlaneOnly = s.ControlPlaneOnly || asked == "" || !s.ChangeVersion
	switching := s.Journal.Phase != "" && s.Journal.Phase != restore.Staging && unfinished == nil
	hasLaggards := !s.ControlPlaneOnly && !switching && slices.ContainsFunc(s.Saved.Nodes, profile.Node.IsBehind)
	if len(versions) == 0 && (s.DownloadOnly || !hasLaggards && unfinished == nil) {
		return nil
	}
	s.Upgrade = &Upgrade{Versions: versions}
	if switching {
		return failure.GuestNotRunning.Errorf("cluster %q is half way to another state, so it cannot be upgraded yet", s.Saved.Name).
			WithAdvice("Finish that with `localkube start -p %s --kubernetes-version=%s`.", s.Saved.Name, present)
	}
	if len(versions) == 0 {
		return nil
	}
	err := cmp.Or(CheckOwnEtcd(s.Saved, "saved for an upgrade"), s.checkSkew(asked), s.chooseBaseImage(versions))
	settings.KubernetesVersion, settings.BaseImage = nil, nil
	return err
}

func (s *Spec) addsNodes() bool {
	count, specs, ha := s.Settings.Nodes, s.Settings.NodeSpecs, s.Settings.HA
	return count != nil && *count > len(s.Saved.Nodes) || specs != nil && len(*specs) > len(s.Saved.Nodes) ||
		ha != nil && *ha && len(s.Saved.ControlPlanes()) < profile.HAControlPlanes
}

// takeUp lets an upgrade that was cut short go on or back, and nowhere else.
func (s *Spec) takeUp(u profile.Upgrade, asked string) error {
	goesOn := kubeversion.Satisfies(u.Goal(), asked)
	if !goesOn && (!s.ChangeVersion || !kubeversion.Satisfies(u.From.KubernetesVersion, asked)) {
		return midupgrade.Refuse(s.cluster)
	} else if !goesOn {
		// This start's settings are laid over those that the cluster returns to.
		s.Saved.Tune(u.FromTuning)
	}
	s.Settings.KubernetesVersion, s.Settings.BaseImage = nil, nil
	if !s.DownloadOnly {
		s.Upgrade = &Upgrade{GiveUp: !goesOn}
	}
	s.ControlPlaneOnly = u.ControlPlaneOnly || !goesOn
	return nil
}

func (s *Spec) checkSkew(asked string) error {
	goal := version.MustParseGeneric(asked)
	if goal.Major() != 1 {
		return failure.VersionUnsupported.Errorf("there is no way from Kubernetes 1 to %s", asked).WithAdvice("Check the version.")
	}
	for _, node := range s.Saved.Nodes {
		own, err := version.ParseGeneric(s.Saved.SeenBy(node).KubernetesConfig.KubernetesVersion)
		if err == nil && s.ControlPlaneOnly && !node.IsControlPlane() && goal.Minor() > own.Minor()+widestSkew {
			return failure.VersionUnsupported.Errorf("node %q runs Kubernetes v%s, and may be at most %d minor versions behind a control plane at %s", node.Name, own, widestSkew, asked).
				WithAdvice("Leave out --control-plane-only, or go no further than 1.%d and then run `localkube node upgrade %s -p %s`.", own.Minor()+widestSkew, node.Name, s.Saved.Name)
		}
	}
	return nil
}

// chooseBaseImage never puts a published image in place of the user's own unasked.
func (s *Spec) chooseBaseImage(versions []string) error {
	asked := s.Settings.BaseImage
	switch {
	case asked == nil && s.Saved.BaseImage != "":
		return failure.Usage.Errorf("cluster %q boots from %s, so an upgrade needs an image too", s.Saved.Name, s.Saved.BaseImage).
			WithAdvice("Name one of the new version with --base-image, or pass --base-image=%s for the usual ones.", profile.UsualImage)
	case asked == nil:
		return nil
	case *asked != "" && len(versions) > 1:
		return failure.Usage.Errorf("an upgrade goes through each minor version, and --base-image names the image of one").
			WithAdvice("Upgrade to %s first, with an image of that.", versions[0])
	}
	s.Upgrade.BaseImage = *asked
	return nil
}

// Bare does work with a spec that applies and awaits nothing. Until the first node moves, it has the saved feature gates
// and options: the save is then of the cluster as it was, with every API that it served. Those that this start drops
// go with that move, as the new version may refuse them, and those that it adds come after the work.
func (s *Spec) Bare(ctx context.Context, work func() error) error {
	bare, err := apply.FillBucket(ctx, s.cluster, apply.Manifests{}, nil, true)
	if err != nil {
		return err
	}
	bucket, images, asked, saved := s.Bucket, s.Images, s.Profile.Tuning(), s.Saved.Tuning()
	s.Bucket, s.Images, s.Upgrade.Tuning = bare, nil, asked.Within(saved)
	if u := s.Saved.Upgrade; u != nil && !u.Returning && !s.Upgrade.GiveUp {
		// What is dropped may be why the upgrade has stopped.
		saved = s.Upgrade.Tuning
	}
	s.Profile.Tune(saved)
	err = work()
	s.Bucket, s.Images = bucket, images
	s.Profile.Tune(asked)
	return err
}
