package failure

// The ids and exit codes follow minikube's, so that scripts written for it keep working.
var (
	Internal           = Reason{"MK_INTERNAL", 10}
	Interrupted        = Reason{"MK_INTERRUPTED", 2}
	ConfigSet          = Reason{"MK_CONFIG_SET", 10}
	AddonEnable        = Reason{"MK_ADDON_ENABLE", 10}
	AddonDisable       = Reason{"MK_ADDON_DISABLE", 10}
	AddonEnablePaused  = Reason{"MK_ADDON_ENABLE_PAUSED", 11}
	AddonDisablePaused = Reason{"MK_ADDON_DISABLE_PAUSED", 11}
	Usage              = Reason{"MK_USAGE", 14}

	Unimplemented = Reason{"MK_UNIMPLEMENTED", 16}

	InsufficientMemory = Reason{"RSRC_INSUFFICIENT_REQ_MEMORY", 23}
	DiskFull           = Reason{"RSRC_INSUFFICIENT_STORAGE", 26}
	InsufficientCores  = Reason{"RSRC_INSUFFICIENT_CORES", 29}

	HostHome           = Reason{"HOST_HOME", 30}
	HostNodeImage      = Reason{"HOST_NODE_IMAGE", 30}
	HostNodeImageBuild = Reason{"HOST_NODE_IMAGE_BUILD", 30}
	HostSnapshot       = Reason{"HOST_SNAPSHOT", 30}
	HostImage          = Reason{"HOST_IMAGE", 30}
	HostPathMissing    = Reason{"HOST_PATH_MISSING", 35}
	HostProfileBusy    = Reason{"HOST_PROFILE_BUSY", 31}
	HostMissingProgram = Reason{"HOST_MISSING_PROGRAM", 35}
	HostProfile        = Reason{"HOST_CONFIG_LOAD", 38}
	HostKubeconfig     = Reason{"HOST_KUBECONFIG_UPDATE", 38}

	Download         = Reason{"INET_DOWNLOAD", 40}
	NodeImageMissing = Reason{"INET_NODE_IMAGE_UNAVAILABLE", 49}

	DriverCreateTimeout = Reason{"DRV_CREATE_TIMEOUT", 52}
	DriverNotDetected   = Reason{"DRV_NOT_DETECTED", 55}
	DriverUnsupported   = Reason{"DRV_UNSUPPORTED_OS", 56}

	DockerNotRunning = Reason{"PROVIDER_DOCKER_NOT_RUNNING", 63}
	DockerNotFound   = Reason{"PROVIDER_DOCKER_NOT_FOUND", 65}
	DockerUnhealthy  = Reason{"PROVIDER_DOCKER_ERROR", 69}
	NativeNotFound   = Reason{"PROVIDER_NATIVE_NOT_FOUND", 65}
	NativePermission = Reason{"PROVIDER_NATIVE_PERMISSION", 67}

	PodmanNotRunning = Reason{"PROVIDER_PODMAN_NOT_RUNNING", 63}
	PodmanNotFound   = Reason{"PROVIDER_PODMAN_NOT_FOUND", 65}
	PodmanUnhealthy  = Reason{"PROVIDER_PODMAN_ERROR", 69}

	QEMUNotRunning = Reason{"PROVIDER_QEMU2_NOT_RUNNING", 63}
	QEMUNotFound   = Reason{"PROVIDER_QEMU2_NOT_FOUND", 65}
	QEMUFailed     = Reason{"PROVIDER_QEMU2_ERROR", 69}

	PluginNotFound = Reason{"PROVIDER_MACHINE_NOT_FOUND", 65}
	PluginFailed   = Reason{"PROVIDER_MACHINE_ERROR", 69}

	SSHUnreachable = Reason{"IF_SSH_NO_RESPONSE", 70}
	SSHAuth        = Reason{"IF_SSH_AUTH", 70}
	SSHHostKey     = Reason{"IF_SSH_HOST_KEY", 70}
	HostUnfit      = Reason{"PROVIDER_HOST_UNFIT", 66}

	SubnetConflict = Reason{"IF_SUBNET_CONFLICT", 71}
	PortConflict   = Reason{"IF_PORT_CONFLICT", 71}

	GuestStart         = Reason{"GUEST_START", 80}
	GuestProvision     = Reason{"GUEST_PROVISION", 80}
	GuestStop          = Reason{"GUEST_STOP", 80}
	GuestDeletion      = Reason{"GUEST_DELETION", 80}
	GuestPause         = Reason{"GUEST_PAUSE", 80}
	GuestUnpause       = Reason{"GUEST_UNPAUSE", 80}
	GuestImageLoad     = Reason{"GUEST_IMAGE_LOAD", 80}
	GuestImageList     = Reason{"GUEST_IMAGE_LIST", 80}
	GuestImageRemove   = Reason{"GUEST_IMAGE_REMOVE", 80}
	GuestImagePull     = Reason{"GUEST_IMAGE_PULL", 80}
	GuestImageTag      = Reason{"GUEST_IMAGE_TAG", 80}
	GuestImageSave     = Reason{"GUEST_IMAGE_SAVE", 80}
	GuestImageBuild    = Reason{"GUEST_IMAGE_BUILD", 80}
	GuestNodeAdd       = Reason{"GUEST_NODE_ADD", 80}
	GuestNodeDelete    = Reason{"GUEST_NODE_DELETE", 80}
	GuestNodeStart     = Reason{"GUEST_NODE_START", 80}
	GuestMount         = Reason{"GUEST_MOUNT", 80}
	GuestCopy          = Reason{"GUEST_COPY", 80}
	GuestSnapshot      = Reason{"GUEST_SNAPSHOT", 80}
	GuestStatus        = Reason{"GUEST_STATUS", 80}
	ManifestRejected   = Reason{"GUEST_MANIFEST_REJECTED", 80}
	ManifestFailed     = Reason{"GUEST_MANIFEST_FAILED", 80}
	GuestDriverChanged = Reason{"GUEST_DRIVER_MISMATCH", 81}
	GuestSettingFixed  = Reason{"GUEST_SETTING_FIXED", 81}
	GuestNameTaken     = Reason{"GUEST_NAME_CONFLICT", 81}
	GuestNotRunning    = Reason{"GUEST_NOT_RUNNING", 83}
	GuestNotFound      = Reason{"GUEST_NOT_FOUND", 85}

	ControlPlaneUnhealthy = Reason{"K8S_UNHEALTHY_CONTROL_PLANE", 102}
	APIServerDown         = Reason{"K8S_APISERVER_NOT_RUNNING", 103}
	APIServerMissing      = Reason{"K8S_APISERVER_MISSING", 105}
	VersionUnsupported    = Reason{"K8S_VERSION_UNSUPPORTED", 106}

	ServiceNotFound    = Reason{"SVC_NOT_FOUND", 115}
	ServiceUnreachable = Reason{"SVC_UNREACHABLE", 115}
)
