package kverify

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/profile"
)

//go:embed evidence.sh
var evidenceScript string

// problemWindow is how far back logs and events are believed.
const problemWindow = 2 * time.Minute

// nodeEvidence is what a node's programs have said in this boot.
type nodeEvidence struct {
	node    Node
	answers sections
	// seen is nil when only exits were gathered.
	seen *snapshot
}

func gatherEvidence(ctx context.Context, node Node, scope string) (*nodeEvidence, error) {
	values := []string{scope}
	if node.ControlPlane {
		values = append(values, controlPlanePrograms()...)
	}
	answers, err := runSections(ctx, node, evidenceScript, values...)
	if err != nil {
		return nil, fmt.Errorf("reading the logs of node %s: %w", node.Name, err)
	}
	return &nodeEvidence{node: node, answers: answers}, nil
}

func (o *observer) gatherFromNode(ctx context.Context, node Node) (*nodeEvidence, error) {
	asOf := justNow()
	evidence, err := gatherEvidence(ctx, node, "all")
	if err != nil {
		return nil, err
	}
	if evidence.seen, err = o.snapshots[node.Name].get(ctx, asOf); err != nil {
		return nil, err
	}
	return evidence, nil
}

func (o *observer) doom(ctx context.Context) *hopeless {
	err := onEach(o.Nodes, func(node Node) error {
		seen, err := o.snapshots[node.Name].get(ctx, justNow())
		if err != nil {
			return nodeExited(ctx, node)
		}
		if !seen.anyExited() {
			return nil
		}
		evidence, err := gatherEvidence(ctx, node, "exits")
		if err != nil {
			return err
		}
		for _, exit := range evidence.exits() {
			if line, ok := exit.rejection(o.Profile.KubernetesConfig.ExtraOptions); ok {
				return &hopeless{
					message: fmt.Sprintf("%s on node %s rejects a flag: %s", exit.program, node.Name, quoteLine(line)),
					advice:  BadFlag.advice(),
				}
			}
		}
		return nil
	})
	doom, _ := errors.AsType[*hopeless](err)
	return doom
}

func nodeExited(ctx context.Context, node Node) error {
	if node.Alive == nil {
		return nil
	}
	if err := node.Alive(ctx); err != nil && !expired(ctx) {
		return &hopeless{
			reason:  failure.GuestStart,
			message: fmt.Sprintf("node %s is down: %v", node.Name, err),
			advice:  "Run `localkube start` to start it again. If it keeps exiting, run `localkube doctor`.",
		}
	}
	return nil
}

func (e *nodeEvidence) booted() time.Time { return parseSystemdTime(e.answers.body("booted")) }

// exits lists the programs that have run in this boot and are down.
func (e *nodeEvidence) exits() []exit {
	var exits []exit
	if said := e.answers.body("kubelet"); said != "" {
		exits = append(exits, exit{"kubelet", strings.Split(said, "\n"), true, e.answers.body("settings kubelet")})
	}
	for file, log := range e.answers.each("exited") {
		program := containerOf(file)
		if lines := containerLines(log, e.booted()); len(lines) > 0 {
			exits = append(exits, exit{program, lines, path.Base(file) != "0.log", e.answers.body("settings " + program)})
		}
	}
	return exits
}

// containerLines returns the text of a container's log from a time on.
func containerLines(log string, since time.Time) []string {
	var lines []string
	for line := range strings.Lines(log) {
		if at, text, ok := parseContainerLine(line); ok && !at.Before(since) && strings.TrimSpace(text) != "" {
			lines = append(lines, text)
		}
	}
	return lines
}

// parseContainerLine reads the runtime's "TIME STREAM TAG TEXT".
func parseContainerLine(line string) (at time.Time, text string, ok bool) {
	fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4)
	at, err := time.Parse(time.RFC3339Nano, fields[0])
	if err != nil || len(fields) < 4 {
		return time.Time{}, "", false
	}
	return at, fields[3], true
}

// source names a program as the API would, so that a problem seen both ways is told once.
func (e *nodeEvidence) source(program string) string {
	if slices.Contains(controlPlanePrograms(), program) {
		return "pod kube-system/" + program + "-" + e.node.Name
	}
	return program + " on node " + e.node.Name
}

func (e *nodeEvidence) problems(p *profile.Profile) []Problem {
	return slices.Concat(e.oomKills(), e.exitProblems(p.KubernetesConfig.ExtraOptions), e.rejectedManifests(), e.stateProblems(p), e.logProblems())
}

func (e *nodeEvidence) exitProblems(options []profile.ExtraOption) []Problem {
	var problems []Problem
	for _, exit := range e.exits() {
		if exit.program == "kubelet" && e.seen.serviceWorks("kubelet") == nil {
			continue
		}
		if line, ok := exit.rejection(options); ok {
			problems = append(problems, newProblem(BadFlag, e.source(exit.program), line))
			continue
		}
		problem := crashProblem(e.source(exit.program), "it has exited; its last lines are", exit.lines)
		// A refusal that was no rejection is of a flag since corrected, and one exit is no loop.
		if problem.Kind != BadFlag && (problem.Kind != CrashLoop || exit.restarted) {
			problems = append(problems, problem)
		}
	}
	return problems
}

func (e *nodeEvidence) stateProblems(p *profile.Profile) []Problem {
	var problems []Problem
	node := "node " + e.node.Name
	if e.seen.diskFull {
		problems = append(problems, newProblem(DiskFull, node, "/var is at least 99% full"))
	}
	// The pods of a CNI manifest write its configuration, which may take them a while.
	const installTime = 2 * time.Minute
	if cni := p.KubernetesConfig.CNI; e.seen.cniConfig == "" && cni != profile.CNINone && (cni == profile.CNIAuto || e.seen.now.Sub(e.booted()) > installTime) {
		problems = append(problems, newProblem(MissingCNI, node, "/etc/cni/net.d has no network configuration"))
	}
	for _, service := range []string{"containerd", "kubelet"} {
		// A service that has never started is only waiting for its turn.
		if u := e.seen.units[service]; !u.started.IsZero() && (u.state == "inactive" || u.state == "failed") {
			problems = append(problems, newProblem(ServiceDown, e.source(service), "it is "+u.state))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(e.seen.containers)) {
		if problem, known := e.containerProblem(Frozen, id, "its cgroup is frozen"); known && e.seen.containers[id].frozen {
			problems = append(problems, problem)
		}
	}
	return problems
}

var (
	oomEvent    = regexp.MustCompile(`TaskOOM event.*?([0-9a-f]{64})`)
	pullFailure = regexp.MustCompile(`ErrImagePull|ImagePullBackOff`)
	podOfLine   = regexp.MustCompile(` pod="(kube-system/(?:etcd|kube-apiserver)-[\w.-]+)"`)
)

func (e *nodeEvidence) oomKills() []Problem {
	var problems []Problem
	for _, match := range oomEvent.FindAllStringSubmatch(e.answers.body("journal containerd"), -1) {
		if problem, known := e.containerProblem(OOMKill, match[1], "the kernel killed it for want of memory"); known {
			problems = append(problems, problem)
		}
	}
	return problems
}

// containerProblem finds a container's pod through the name of its log, POD_NAMESPACE_NAME-ID.log.
func (e *nodeEvidence) containerProblem(kind ProblemKind, id, message string) (Problem, bool) {
	for log := range strings.FieldsSeq(e.answers.body("containers")) {
		if parts := strings.Split(log, "_"); len(parts) == 3 && strings.HasSuffix(log, "-"+id+".log") {
			problem := newProblem(kind, "pod "+parts[1]+"/"+parts[0], message)
			problem.usersOwn = parts[1] != "kube-system"
			return problem, true
		}
	}
	return Problem{}, false
}

// logProblems reports only known signatures: a healthy boot logs hundreds of errors.
func (e *nodeEvidence) logProblems() []Problem {
	var problems []Problem
	scan := func(program string, lines []string) {
		for _, line := range slices.Backward(lines) {
			if kind, ok := recognize(line); ok {
				problems = append(problems, newProblem(kind, e.source(program), line))
			}
			// With the API server down, only kubelet can tell that it lacks the images to bring it up.
			if pod := podOfLine.FindStringSubmatch(line); pod != nil && e.seen.programs[apiServerProgram].pid == 0 && e.node.ControlPlane && pullFailure.MatchString(line) {
				problems = append(problems, newProblem(ImagePull, "pod "+pod[1], line))
			}
		}
	}
	for service, journal := range e.answers.each("journal") {
		scan(service, strings.Split(journal, "\n"))
	}
	for file, log := range e.answers.each("running") {
		scan(containerOf(file), containerLines(log, e.believedFrom()))
	}
	return problems
}

func (e *nodeEvidence) believedFrom() time.Time {
	if from := e.seen.now.Add(-problemWindow); from.After(e.booted()) {
		return from
	}
	return e.booted()
}
