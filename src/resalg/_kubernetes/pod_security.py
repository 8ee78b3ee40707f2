"""Pod Security admission: what a namespace's `enforce` label forbids."""

import math
import re
from collections.abc import Iterator, Mapping

from msgspec import field

from resalg._kubernetes.known import SAFE_SYSCTLS, Json
from resalg._kubernetes.objects import Flag, Part, Port, Text, is_set
from resalg._readers.sources import converted

ENFORCE = "pod-security.kubernetes.io/enforce"
_BASELINE_CAPABILITIES = """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE
    SETFCAP SETGID SETPCAP SETUID SYS_CHROOT""".split()  # noqa: SIM905
_RESTRICTED_VOLUMES = """name configMap csi downwardAPI emptyDir ephemeral image
    persistentVolumeClaim projected secret""".split()  # noqa: SIM905
# With the minor version from which each is allowed.
_SELINUX_TYPES = {"": 0, "container_engine_t": 31}
_SELINUX_TYPES |= dict.fromkeys(("container_t", "container_init_t", "container_kvm_t"), 0)
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"


class Profile(Part):
    type: str | None = None


class SeLinux(Profile):
    user: str | None = None
    role: str | None = None


class Windows(Part):
    host_process: Flag = None


class Capabilities(Part):
    add: list[str] | None = None
    drop: list[str] | None = None


class NamedPart(Part):
    name: str | None = None


class Context(Part):
    """A pod's or a container's."""

    allow_privilege_escalation: Flag = None
    app_armor_profile: Profile | None = None
    capabilities: Capabilities | None = None
    privileged: Flag = None
    proc_mount: str | None = None
    run_as_non_root: Flag = None
    run_as_user: int | None = None
    se_linux_options: SeLinux | None = None
    seccomp_profile: Profile | None = None
    sysctls: list[NamedPart] | None = None
    windows_options: Windows | None = None


class Address(Part):
    host: str | None = None


class Handler(Part):
    http_get: Address | None = None
    tcp_socket: Address | None = None


class Lifecycle(Part):
    post_start: Handler | None = None
    pre_stop: Handler | None = None


class SecuredContainer(Part):
    security_context: Context | None = None
    ports: list[Port] | None = None
    lifecycle: Lifecycle | None = None
    liveness_probe: Handler | None = None
    readiness_probe: Handler | None = None
    startup_probe: Handler | None = None


class SecuredSpec(Part):
    containers: list[SecuredContainer] | None = None
    init_containers: list[SecuredContainer] | None = None
    host_network: Flag = None
    host_pid: Flag = field(default=None, name="hostPID")
    host_ipc: Flag = field(default=None, name="hostIPC")
    os: NamedPart | None = None
    security_context: Context | None = None
    volumes: list[dict[str, object]] | None = None


class Annotated(Part):
    annotations: dict[str, Text | None] | None = None


class Pod(Part):
    metadata: Annotated | None = None
    spec: SecuredSpec | None = None


def refusal(written: Json, namespace: str, labels: Mapping[str, str], place: str) -> str | None:
    """For a pod or a template at the JSON path `place`, in a namespace with these labels."""
    if (level := labels.get(ENFORCE, "privileged")) == "privileged":
        return None
    pinned = re.fullmatch(r"v1\.(\d{1,9})", labels.get(f"{ENFORCE}-version", ""))
    checks = _Checks(converted(written, Pod, place), int(pinned[1]) if pinned else math.inf)
    faults = [*checks.baseline(), *(checks.restricted() if level != "baseline" else ())]
    if not faults:
        return None
    return f"the namespace {namespace} enforces {level} Pod Security, which forbids {faults[0]}"


class _Checks:
    def __init__(self, pod: Pod, version: float) -> None:
        self.spec, self.version = pod.spec or SecuredSpec(), version
        self.annotations = (pod.metadata or Annotated()).annotations or {}
        self.containers = [*(self.spec.containers or ()), *(self.spec.init_containers or ())]
        self.shared = self.spec.security_context or Context()
        self.own = [item.security_context or Context() for item in self.containers]

    def baseline(self) -> Iterator[str]:
        spec = self.spec
        flags = {
            "hostNetwork": spec.host_network,
            "hostPID": spec.host_pid,
            "hostIPC": spec.host_ipc,
        }
        yield from (name for name, flag in flags.items() if is_set(flag))
        if any(volume.get("hostPath") is not None for volume in spec.volumes or ()):
            yield "a hostPath volume"
        if any(port.host_port for item in self.containers for port in item.ports or ()):
            yield "a hostPort"
        if self.version >= 34 and any(map(_names_a_host, self.containers)):
            yield "a host in a probe or a lifecycle handler"
        for key, profile in self.annotations.items():
            is_allowed = re.fullmatch("|runtime/default|localhost/.*", str(profile or ""))
            if key.startswith(_APP_ARMOR) and not is_allowed:
                yield f"the AppArmor profile {profile}"
        for context in (self.shared, *self.own):
            yield from self._baseline_of(context)

    def _baseline_of(self, context: Context) -> Iterator[str]:
        windows = context.windows_options or Windows()
        if is_set(context.privileged) or is_set(windows.host_process):
            yield "a privileged container"
        for capability in (context.capabilities or Capabilities()).add or ():
            if capability not in _BASELINE_CAPABILITIES:
                yield f"the capability {capability}"
        if (context.app_armor_profile or Profile()).type == "Unconfined":
            yield "an unconfined AppArmor profile"
        if self.version >= 19 and (context.seccomp_profile or Profile()).type == "Unconfined":
            yield "an unconfined seccomp profile"
        linux = context.se_linux_options or SeLinux()
        if linux.user or linux.role or not self._allows(_SELINUX_TYPES, linux.type):
            yield "its seLinuxOptions"
        if context.proc_mount not in (None, "Default"):
            yield f"procMount: {context.proc_mount}"
        for sysctl in context.sysctls or ():
            if not self._allows(SAFE_SYSCTLS, sysctl.name):
                yield f"the sysctl {sysctl.name}"

    def _allows(self, since: Mapping[str, int], name: str | None) -> bool:
        return (name or "") in since and since[name or ""] <= self.version

    def restricted(self) -> Iterator[str]:
        for volume in self.spec.volumes or ():
            types = (key for key, source in volume.items() if source is not None)
            yield from (f"a {key} volume" for key in types if key not in _RESTRICTED_VOLUMES)
        flags = [item.run_as_non_root for item in (self.shared, *self.own)]
        is_stated = flags[0] is not None or None not in flags[1:]
        if not (is_stated and all(is_set(flag) for flag in flags if flag is not None)):
            yield "a container without runAsNonRoot: true"
        if self.version >= 23 and any(item.run_as_user == 0 for item in (self.shared, *self.own)):
            yield "runAsUser: 0"
        if self.version < 25 or (self.spec.os or NamedPart()).name != "windows":
            for context in self.own:
                yield from self._restricted_on_linux(context)

    def _restricted_on_linux(self, context: Context) -> Iterator[str]:
        escalates = context.allow_privilege_escalation
        if self.version >= 8 and (escalates is None or is_set(escalates)):
            yield "a container without allowPrivilegeEscalation: false"
        if self.version >= 19 and not (context.seccomp_profile or self.shared.seccomp_profile):
            yield "a container without a seccompProfile"
        capabilities = context.capabilities or Capabilities()
        if self.version >= 22 and "ALL" not in (capabilities.drop or ()):
            yield "a container that doesn't drop ALL capabilities"
        if self.version >= 22 and (added := {*(capabilities.add or ())} - {"NET_BIND_SERVICE"}):
            yield f"the capability {min(added)}"


def _names_a_host(container: SecuredContainer) -> bool:
    lifecycle = container.lifecycle or Lifecycle()
    probes = container.liveness_probe, container.readiness_probe, container.startup_probe
    handlers = filter(None, (*probes, lifecycle.post_start, lifecycle.pre_stop))
    return any(to and to.host for item in handlers for to in (item.http_get, item.tcp_socket))
