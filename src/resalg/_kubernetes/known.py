"""The closed list: every field, key and kind that is understood. Anything else is a doubt.

A field is *modelled*, *harmless* if it can't change whether or where a pod starts, or a *doubt*.
tests/kubernetes/test_known.py holds this against the API server's own list of fields.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Raw

from resalg._kubernetes.objects import Part, is_built_in, parsed

Json = dict[str, Any]


class Doubt(NamedTuple):
    """Raised by a field that is set, unless `is_usual` accepts its value. {} shows the value."""

    words: str
    is_usual: Callable[[Any], bool] = lambda _: False


MODELLED, HARMLESS = "modelled", "harmless"
Fields = Mapping[str, str | Doubt]  # any other text is the type of a field that has fields too


def _fields(modelled: str = "", harmless: str = "", **others: str | Doubt) -> Fields:
    plain = dict.fromkeys(modelled.split(), MODELLED) | dict.fromkeys(harmless.split(), HARMLESS)
    return plain | others


GANG = "a gang or a queue"
_GANG_MARKS = {  # labels and annotations
    "kueue.x-k8s.io/queue-name",
    "pod-group.scheduling.sigs.k8s.io",
    "pod-group.scheduling.sigs.k8s.io/name",
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/group-name",
    "scheduling.x-k8s.io/pod-group",
}


def _has_no_gang(metadata: Any) -> bool:
    marks = map(metadata.get, ("labels", "annotations")) if isinstance(metadata, dict) else ()
    return all(_GANG_MARKS.isdisjoint(each) for each in marks if isinstance(each, dict))


def _object(spec: str, others: str = "apiVersion kind status") -> Fields:
    return _fields(others, spec=spec, metadata=Doubt(GANG, _has_no_gang))


_CLAIMS = Doubt("resource claims")
_OLD_VOLUMES = """awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume flocker
    gcePersistentDisk gitRepo glusterfs iscsi photonPersistentDisk portworxVolume quobyte rbd
    scaleIO storageos vsphereVolume"""
# With the minor version of Kubernetes from which a kubelet and Pod Security allow each.
SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    **{f"net.ipv4.{name}": 0 for name in ("ip_local_port_range", "ip_unprivileged_port_start")},
    **{f"net.ipv4.{name}": 0 for name in ("ping_group_range", "tcp_syncookies")},
    "net.ipv4.ip_local_reserved_ports": 27,
    **{f"net.ipv4.tcp_keepalive_{name}": 29 for name in ("time", "intvl", "probes")},
    "net.ipv4.tcp_fin_timeout": 29,
    **{f"net.ipv4.tcp_{name}": 32 for name in ("rmem", "wmem")},
}


def _are_safe(sysctls: Any) -> bool:
    return isinstance(sysctls, list) and all(
        isinstance(item, dict) and str(item.get("name")) in SAFE_SYSCTLS for item in sysctls
    )


_SECURITY = "appArmorProfile runAsNonRoot runAsUser seLinuxOptions seccompProfile windowsOptions"

# By the names of the types in the API server's OpenAPI document.
FIELDS: dict[str, Fields] = {
    "Pod": _object("PodSpec"),
    "PodTemplateSpec": _object("PodSpec", ""),
    "PodSpec": _fields(
        """activeDeadlineSeconds affinity hostIPC hostNetwork hostPID nodeName nodeSelector overhead
        preemptionPolicy priority priorityClassName runtimeClassName""",
        """automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers
        hostAliases hostname hostnameOverride imagePullSecrets readinessGates restartPolicy
        serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
        terminationGracePeriodSeconds""",
        containers="Container",
        initContainers="Container",
        resources="ResourceRequirements",
        securityContext="PodSecurityContext",
        tolerations="Toleration",
        topologySpreadConstraints="TopologySpreadConstraint",
        volumes="Volume",
        hostUsers=Doubt("a user namespace, which a node may lack", lambda value: value is True),
        os=Doubt("an operating system other than Linux", lambda value: value == {"name": "linux"}),
        resourceClaims=_CLAIMS,
        schedulerName=Doubt("another scheduler, {}", lambda value: value == "default-scheduler"),
        schedulingGates=Doubt("scheduling gates"),
        schedulingGroup=Doubt(GANG),
        workloadRef=Doubt(GANG),
    ),
    "Container": _fields(
        "lifecycle livenessProbe name readinessProbe restartPolicy startupProbe volumeMounts",
        """args command env envFrom image imagePullPolicy resizePolicy restartPolicyRules stdin
        stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices workingDir""",
        ports="ContainerPort",
        resources="ResourceRequirements",
        securityContext="SecurityContext",
    ),
    "ContainerPort": _fields("containerPort hostIP hostPort protocol", "name"),
    "ResourceRequirements": _fields("limits requests", claims=_CLAIMS),
    "PodSecurityContext": _fields(
        _SECURITY,
        """fsGroup fsGroupChangePolicy runAsGroup seLinuxChangePolicy supplementalGroups
        supplementalGroupsPolicy""",
        sysctls=Doubt("a sysctl that a kubelet must be set to allow", _are_safe),
    ),
    "SecurityContext": _fields(
        f"{_SECURITY} allowPrivilegeEscalation capabilities privileged procMount",
        "readOnlyRootFilesystem runAsGroup",
    ),
    "Toleration": _fields("effect key operator tolerationSeconds value"),
    "TopologySpreadConstraint": _fields(
        """labelSelector matchLabelKeys maxSkew minDomains nodeAffinityPolicy nodeTaintsPolicy
        topologyKey whenUnsatisfiable"""
    ),
    "Volume": _fields(
        "emptyDir hostPath name persistentVolumeClaim",
        "configMap csi downwardAPI image nfs projected secret",
        ephemeral="EphemeralVolumeSource",
        **{name: Doubt(f"a volume of the type {name}") for name in _OLD_VOLUMES.split()},
    ),
    "EphemeralVolumeSource": _fields(volumeClaimTemplate="PersistentVolumeClaimTemplate"),
    "PersistentVolumeClaimTemplate": _fields("metadata", spec="PersistentVolumeClaimSpec"),
    "PersistentVolumeClaim": _object("PersistentVolumeClaimSpec"),
    "PersistentVolumeClaimSpec": _fields(
        "accessModes resources storageClassName volumeName",
        "volumeMode",
        dataSource=Doubt("a claim that is filled from another source"),
        dataSourceRef=Doubt("a claim that is filled from another source"),
        selector=Doubt("a claim that selects its volume"),
        volumeAttributesClassName=Doubt("a claim's class of attributes"),
    ),
    "Deployment": _object("DeploymentSpec"),
    "DeploymentSpec": _fields(
        "paused replicas",
        "minReadySeconds progressDeadlineSeconds revisionHistoryLimit selector",
        strategy="DeploymentStrategy",
        template="PodTemplateSpec",
    ),
    "DeploymentStrategy": _fields("type", rollingUpdate="RollingUpdateDeployment"),
    "RollingUpdateDeployment": _fields("maxSurge maxUnavailable"),
    "StatefulSet": _object("StatefulSetSpec"),
    "StatefulSetSpec": _fields(
        "podManagementPolicy replicas",
        """minReadySeconds persistentVolumeClaimRetentionPolicy revisionHistoryLimit selector
        serviceName""",
        ordinals="StatefulSetOrdinals",
        template="PodTemplateSpec",
        updateStrategy="StatefulSetUpdateStrategy",
        volumeClaimTemplates="PersistentVolumeClaim",
    ),
    "StatefulSetOrdinals": _fields("start"),
    "StatefulSetUpdateStrategy": _fields("type", rollingUpdate="RollingUpdateStatefulSetStrategy"),
    "RollingUpdateStatefulSetStrategy": _fields("maxUnavailable partition"),
    "DaemonSet": _object("DaemonSetSpec"),
    "DaemonSetSpec": _fields(
        "",
        "minReadySeconds revisionHistoryLimit selector",
        template="PodTemplateSpec",
        updateStrategy="DaemonSetUpdateStrategy",
    ),
    "DaemonSetUpdateStrategy": _fields("type", rollingUpdate="RollingUpdateDaemonSet"),
    "RollingUpdateDaemonSet": _fields("maxSurge maxUnavailable"),
    "ReplicaSet": _object("ReplicaSetSpec"),
    "ReplicaSetSpec": _fields("replicas", "minReadySeconds selector", template="PodTemplateSpec"),
    "ReplicationController": _object("ReplicationControllerSpec"),
    "ReplicationControllerSpec": _fields(
        "replicas", "minReadySeconds selector", template="PodTemplateSpec"
    ),
    "Job": _object("JobSpec"),
    "JobSpec": _fields(
        """backoffLimit backoffLimitPerIndex completionMode completions parallelism podFailurePolicy
        podReplacementPolicy suspend""",
        """activeDeadlineSeconds manualSelector maxFailedIndexes selector successPolicy
        ttlSecondsAfterFinished""",
        template="PodTemplateSpec",
        managedBy=Doubt(
            "a Job that {} runs", lambda value: value == "kubernetes.io/job-controller"
        ),
    ),
    "CronJob": _object("CronJobSpec"),
    "CronJobSpec": _fields(
        "suspend",
        """concurrencyPolicy failedJobsHistoryLimit schedule startingDeadlineSeconds
        successfulJobsHistoryLimit timeZone""",
        jobTemplate="JobTemplateSpec",
    ),
    "JobTemplateSpec": _object("JobSpec", ""),
    "LimitRange": _object("LimitRangeSpec", "apiVersion kind"),
    "LimitRangeSpec": _fields(limits="LimitRangeItem"),
    "LimitRangeItem": _fields("default defaultRequest max maxLimitRequestRatio min type"),
    "ResourceQuota": _object("ResourceQuotaSpec"),
    "ResourceQuotaSpec": _fields("hard scopeSelector scopes"),
}

LIMIT_TYPES = ("Container", "Pod", "PersistentVolumeClaim")
QUOTA_SCOPES = """BestEffort CrossNamespacePodAffinity NotBestEffort NotTerminating PriorityClass
    Terminating VolumeAttributesClass""".split()  # noqa: SIM905
QUOTA_KEYS = re.compile(
    # Of pods, which quotas.py models:
    r"pods|count/pods|(requests|limits)\.(cpu|memory|ephemeral-storage)"
    r"|requests\.(hugepages-.+|.+/.+)"
    # Of other objects, which object_quotas.py bounds:
    r"|count/.+|configmaps|secrets|replicationcontrollers|resourcequotas"
    r"|services(\.loadbalancers|\.nodeports)?"
    r"|(.+\.storageclass\.storage\.k8s\.io/)?(requests\.storage|persistentvolumeclaims)"
    # Harmless. A device's limit or bare name binds nothing, and resource claims are a doubt anyway.
    r"|limits\.hugepages-.+|(?!.*(k8s|kubernetes)\.io/).+/.+|.+\.deviceclass\.resource\.k8s\.io/devices"
)

_ADMISSION = Doubt("an admission policy or a webhook on pods")
KINDS = _fields(
    """CronJob CSIDriver CSINode DaemonSet Deployment DeviceClass HorizontalPodAutoscaler Job
    LimitRange Namespace PersistentVolume PersistentVolumeClaim Pod PodDisruptionBudget
    PriorityClass ReplicaSet ReplicationController ResourceQuota ResourceSlice RuntimeClass
    StatefulSet StorageClass""",
    """APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ComponentStatus ConfigMap
    ControllerRevision CustomResourceDefinition Endpoints EndpointSlice Event FlowSchema
    Ingress IngressClass IPAddress Lease NetworkPolicy PodTemplate PriorityLevelConfiguration
    ResourceClaim ResourceClaimTemplate Role RoleBinding Secret Service ServiceAccount ServiceCIDR
    VolumeAttachment VolumeAttributesClass""",
    CSIStorageCapacity=Doubt("how much storage is left"),
    Node=Doubt("a node that the release adds or changes"),
    MutatingAdmissionPolicy=_ADMISSION,
    MutatingAdmissionPolicyBinding=_ADMISSION,
    MutatingWebhookConfiguration=_ADMISSION,
    ValidatingAdmissionPolicy=_ADMISSION,
    ValidatingAdmissionPolicyBinding=_ADMISSION,
    ValidatingWebhookConfiguration=_ADMISSION,
    PodGroup=Doubt(GANG),
)
# By group, the custom kinds that are known to start no pods.
HARMLESS_CUSTOM_KINDS = {
    "bitnami.com": "SealedSecret",
    "cert-manager.io": "Certificate ClusterIssuer Issuer",
    "cilium.io": "CiliumClusterwideNetworkPolicy CiliumNetworkPolicy",
    "cloud.google.com": "BackendConfig",
    "external-secrets.io": "ClusterSecretStore ExternalSecret SecretStore",
    "gateway.networking.k8s.io": "GRPCRoute HTTPRoute ReferenceGrant TCPRoute TLSRoute UDPRoute",
    "monitoring.coreos.com": (
        "AlertmanagerConfig PodMonitor Probe PrometheusRule ScrapeConfig ServiceMonitor"
    ),
    "monitoring.googleapis.com": "ClusterPodMonitoring PodMonitoring Rules",
    "networking.gke.io": "FrontendConfig ManagedCertificate",
    "networking.istio.io": "DestinationRule ServiceEntry VirtualService",
    "route.openshift.io": "Route",
    "secrets-store.csi.x-k8s.io": "SecretProviderClass",
    "traefik.io": "IngressRoute IngressRouteTCP IngressRouteUDP Middleware",
}


def doubts_in(value: Any, type_name: str) -> Iterator[str]:
    """About decoded JSON of one of the types in FIELDS, or a list of those."""
    if isinstance(value, list):
        for item in value:
            yield from doubts_in(item, type_name)
        return
    fields = FIELDS[type_name]
    for key, item in value.items() if isinstance(value, dict) else ():
        standing = fields.get(key)
        if standing is MODELLED or standing is HARMLESS or item is None or item in ("", []):
            continue
        if standing is None:
            yield f"the field {key[:60]} of a {type_name}, which isn't known"
        elif isinstance(standing, str):
            yield from doubts_in(item, standing)
        elif not standing.is_usual(item):
            yield standing.words.format(str(item)[:60])


_ABOUT_PODS = {
    "": {"pods", "replicationcontrollers"},
    "apps": {"daemonsets", "deployments", "replicasets", "statefulsets"},
    "batch": {"cronjobs", "jobs"},
}


class WebhookRule(Part):
    api_groups: list[str] | None = None
    resources: list[str] | None = None


class Webhook(Part):
    rules: list[WebhookRule] | None = None


class WithWebhooks(Part):
    webhooks: list[Webhook] | None = None


def is_about_admission(kind: str) -> bool:
    return kind in KINDS and kind.startswith(("Mutating", "Validating"))


def doubt_about(
    kind: str, group: str, raw: Raw, place: str, ignored: Collection[str]
) -> str | None:
    """For an object that isn't modelled. `ignored` has the user's kinds, in lower case."""
    if kind.lower() in ignored or kind in HARMLESS_CUSTOM_KINDS.get(group, "").split():
        return None
    if not kind:
        return "an object with no kind"
    if not is_built_in(group) or kind not in KINDS:
        return f"a kind that isn't known (--ignore-kind {kind} if it starts no pods)"
    if kind.endswith("WebhookConfiguration") and not _sees_pods(parsed(WithWebhooks, raw, place)):
        return None
    return standing.words if isinstance(standing := KINDS[kind], Doubt) else None


def _sees_pods(configuration: WithWebhooks) -> bool:
    return any(
        not {"*", group}.isdisjoint(rule.api_groups or ())
        and not {"*", "*/*", *resources}.isdisjoint(rule.resources or ())
        for webhook in configuration.webhooks or ()
        for rule in webhook.rules or ()
        for group, resources in _ABOUT_PODS.items()
    )
