# On cgroup v1 runc freezes a container while it sets it up. Killed then, it would leave processes that cannot die.
await_runc() {
	for _ in $(seq 100); do pgrep -x runc >/dev/null || break; sleep 0.05; done
}
