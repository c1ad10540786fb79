package kverify

import (
	"context"
	"slices"
	"strings"
)

// ProblemKind sorts problems by their cure.
type ProblemKind string

// The kinds of problem.
const (
	BadFlag            ProblemKind = "bad flag"
	RejectedManifest   ProblemKind = "rejected manifest"
	CrashLoop          ProblemKind = "crash loop"
	ImagePull          ProblemKind = "image pull failure"
	PortInUse          ProblemKind = "port in use"
	OOMKill            ProblemKind = "OOM kill"
	DiskFull           ProblemKind = "full disk"
	InotifyLimit       ProblemKind = "inotify limit"
	ExpiredCertificate ProblemKind = "expired certificate"
	Unschedulable      ProblemKind = "unschedulable pod"
	DNSLoop            ProblemKind = "CoreDNS loop"
	MissingCNI         ProblemKind = "missing CNI"
	EtcdUnreachable    ProblemKind = "unreachable etcd"
	Frozen             ProblemKind = "frozen process"
	ServiceDown        ProblemKind = "service down"
	Warning            ProblemKind = "repeated warning"
)

func (k ProblemKind) advice() string {
	switch k {
	case BadFlag:
		return "Correct the --extra-config or --feature-gates value and run `localkube start` again."
	case EtcdUnreachable:
		return "The API server cannot reach etcd. With --etcd-servers, check that it is up, that the node can reach it, and its certificates."
	case RejectedManifest:
		return "Correct or remove that file through `localkube ssh`. `localkube stop` and `localkube start` write the control plane's anew."
	case CrashLoop:
		return "Mend what its last lines complain of; `localkube logs` has more of them."
	case ImagePull:
		return "Check the image's name and the way to its registry, or bring it in with `localkube image load FILE`."
	case PortInUse:
		return "Find the port's holder with `localkube ssh -- ss -ltnp` and stop it, or choose another port."
	case OOMKill:
		return "Raise the container's memory limit, or the node's with `localkube start --memory`."
	case DiskFull:
		return "Free space on the disk that holds the node's /var."
	case InotifyLimit:
		return "Raise the host's limits: `sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288`."
	case ExpiredCertificate:
		return "Check the machine's clock, then run `localkube start`, which renews the cluster's certificates."
	case Unschedulable:
		return "Lower the pod's requests, or change its selectors or the node's taints."
	case DNSLoop:
		return "Forward CoreDNS to a resolver that is neither on loopback nor the cluster's own: see its ConfigMap and the node's /etc/resolv.conf."
	case MissingCNI:
		return "Install a CNI that suits the node's /opt/cni/bin and check its pods; with --cni=auto, `localkube start` puts the built-in one back."
	case Frozen:
		return frozenHint.advice
	case ServiceDown:
		return "Run `localkube start` to start it; if it does not stay up, read `localkube logs`."
	default:
		return "Look at `localkube kubectl -- events -A --types=Warning`."
	}
}

// Problem is something wrong in the cluster that a healthy one never shows.
type Problem struct {
	Kind ProblemKind
	// Source is where it shows, such as "pod kube-system/etcd-localkube".
	Source  string
	Message string
	// Lines are the last lines of a program that exited.
	Lines  []string
	Advice string

	// usersOwn marks a problem in the user's workloads rather than in the cluster's parts.
	usersOwn bool
}

func newProblem(kind ProblemKind, source, message string) Problem {
	return Problem{Kind: kind, Source: source, Message: quoteLine(message), Advice: kind.advice()}
}

// String gives the problem, its evidence and its advice, on several lines.
func (p Problem) String() string { return p.evidence() + "\n  " + p.Advice }

func (p Problem) evidence() string {
	return strings.Join(append([]string{string(p.Kind) + " in " + p.Source + ": " + p.Message}, p.Lines...), "\n  | ")
}

// problemKey is the same for every sighting of a problem, whose wording changes with time.
type problemKey struct {
	kind   ProblemKind
	source string
}

func (p Problem) key() problemKey { return problemKey{p.Kind, p.Source} }

// Problems looks for what is wrong now in the nodes' logs, the pods' states and the Warning events.
// It works with the API server down. With an error, it still returns what it found.
func Problems(ctx context.Context, cluster Cluster) ([]Problem, error) {
	o, err := newObserver(cluster, nil)
	if err != nil {
		return nil, err
	}
	defer o.api.close()
	return o.problems(ctx)
}

func (o *observer) problems(ctx context.Context) ([]Problem, error) {
	asking, stopAsking := context.WithTimeout(ctx, 2*firstPatience)
	defer stopAsking()
	objects := background(func() apiEvidence { return o.gatherFromAPI(asking) })

	nodes := make([]*nodeEvidence, len(o.Nodes))
	err := onEach(o.Nodes, func(node Node) (err error) {
		nodes[slices.IndexFunc(o.Nodes, func(n Node) bool { return n.Name == node.Name })], err = o.gatherFromNode(ctx, node)
		return err
	})
	nodes = slices.DeleteFunc(nodes, func(e *nodeEvidence) bool { return e == nil })

	var found []Problem
	for _, node := range nodes {
		found = append(found, node.problems(o.Profile)...)
		if node.seen.programs[apiServerProgram].halted("") != nil {
			stopAsking()
		}
	}
	found = append(found, o.apiProblems(asking, <-objects, nodes)...)
	return distinct(found), err
}

// distinct keeps the first sighting of each problem, and puts the cluster's own before the user's.
func distinct(problems []Problem) []Problem {
	seen := map[problemKey]bool{}
	problems = slices.DeleteFunc(problems, func(p Problem) bool {
		repeated := seen[p.key()]
		seen[p.key()] = true
		return repeated
	})
	var clusters, users []Problem
	for _, problem := range problems {
		if problem.usersOwn {
			users = append(users, problem)
		} else {
			clusters = append(clusters, problem)
		}
	}
	return append(clusters, users...)
}
