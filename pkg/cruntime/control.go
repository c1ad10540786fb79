package cruntime

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/localkube/localkube/pkg/runner"
)

// inParallel defines a shell function that runs a command once for each id and fails if any run does.
const inParallel = `in_parallel() {
	step=$1 jobs= failed=0
	shift
	for id; do "$step" "$id" & jobs="$jobs $!"; done
	for job in $jobs; do wait "$job" || failed=1; done
	return "$failed"
}
tasks() {
	ctr --namespace k8s.io tasks list | while read -r id _ status; do
		if [ "$status" = "$1" ]; then echo "$id"; fi
	done
}
`

func ids(containers []Container) []string {
	all := make([]string, len(containers))
	for i, container := range containers {
		all[i] = container.id
	}
	return all
}

// Pause freezes those of the containers that are running.
func Pause(ctx context.Context, node runner.Runner, containers []Container) error {
	return switchTasks(ctx, node, "pause", "RUNNING", containers)
}

// Resume thaws those of the containers that Pause froze.
func Resume(ctx context.Context, node runner.Runner, containers []Container) error {
	return switchTasks(ctx, node, "resume", "PAUSED", containers)
}

func switchTasks(ctx context.Context, node runner.Runner, verb, from string, containers []Container) error {
	// A task that has left the state meanwhile, by exiting for one, is no failure.
	const script = inParallel + `verb=$1 from=$2
shift 2
eligible=$(tasks "$from")
switch() {
	case $eligible in *"$1"*) ctr --namespace k8s.io tasks "$verb" "$1" || ! tasks "$from" | grep -qx "$1" ;; esac
}
in_parallel switch "$@"`
	if err := runner.Do(ctx, node, runner.Script(script, append([]string{verb, from}, ids(containers)...)...)...); err != nil {
		return fmt.Errorf("could not %s containers: %w", verb, err)
	}
	return nil
}

// ThawAll thaws every cgroup in the node, whoever froze it, and reports whether any was frozen.
func ThawAll(ctx context.Context, node runner.Runner) (bool, error) {
	// containerd goes first, or it would go on listing its tasks as paused. If it is frozen itself, it must not hold up the rest.
	const script = inParallel + `frozen() {
	if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
		grep -rlx --include=cgroup.freeze 1 /sys/fs/cgroup
	else
		grep -rlx --include=freezer.self_freezing 1 /sys/fs/cgroup/freezer
	fi 2>/dev/null || true
}
[ -n "$(frozen)" ] || exit 0
echo thawed
ctr() { timeout 5 ctr "$@"; }
resume() { ctr --namespace k8s.io tasks resume "$1"; }
in_parallel resume $(tasks PAUSED) || true
frozen | while IFS= read -r file; do
	case $file in
	*/cgroup.freeze) echo 0 >"$file" ;;
	*) echo THAWED >"${file%/*}/freezer.state" ;;
	esac
done`
	output, err := runner.Output(ctx, node, runner.Script(script)...)
	if err != nil {
		return false, fmt.Errorf("thawing containers: %w", err)
	}
	return output != "", nil
}

// Stop sends the containers their stop signal, all at once, and kills those that outlast the grace period.
func Stop(ctx context.Context, node runner.Runner, containers []Container, grace time.Duration) error {
	if len(containers) == 0 {
		return nil
	}
	const script = inParallel + `grace=$1
shift
stop() { crictl stop --timeout "$grace" "$1" >/dev/null; }
in_parallel stop "$@"`
	seconds := strconv.Itoa(int(math.Ceil(grace.Seconds())))
	if err := runner.Do(ctx, node, runner.Script(script, append([]string{seconds}, ids(containers)...)...)...); err != nil {
		return fmt.Errorf("stopping containers: %w", err)
	}
	return nil
}
