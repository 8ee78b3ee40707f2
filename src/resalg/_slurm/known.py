"""Which of a site's settings a replay uses, and which are harmless. Any other is not modelled.

A harmless one changes no start: it is about daemons, logs or the inside of a job, or it acts when a
job is submitted, so that the accounting already shows what it did. `NAME*` is any name that begins
so, and `NAME=VALUE` is that value alone. Letter case doesn't matter. doubts.py has those that
matter to a count of room all the same.
"""

from fnmatch import fnmatchcase
from typing import Literal

Scope = Literal["setting", "parameter", "node", "partition", "association", "qos", "flag"]

USED: dict[Scope, str] = {
    "setting": """
        AccountingStorageEnforce ClusterName JobRequeue Licenses PreemptMode=OFF PreemptMode=CANCEL
        PreemptMode=REQUEUE PreemptParameters PreemptType PriorityCalcPeriod PriorityDecayHalfLife
        PriorityFavorSmall PriorityFlags PriorityMaxAge PriorityType=priority/basic
        PriorityType=priority/multifactor PriorityWeightAge PriorityWeightAssoc
        PriorityWeightFairshare PriorityWeightJobSize PriorityWeightPartition PriorityWeightQOS
        SchedulerParameters SchedulerType=sched/backfill SchedulerType=sched/builtin
        SelectType=select/cons_tres SelectType=select/cons_res SelectType=select/linear
        SelectTypeParameters""",
    # Of SchedulerParameters, PreemptParameters, SelectTypeParameters and PriorityFlags
    "parameter": """
        bf_interval bf_max_job_array_resv bf_max_job_part bf_max_job_start bf_max_job_test
        bf_max_job_user bf_node_space_size bf_resolution bf_window default_queue_depth
        partition_job_depth preempt_reorder_count reorder_count requeue_delay sched_interval
        CR_Core CR_Core_Memory CR_CPU CR_CPU_Memory MAX_TRES""",
    "node": """
        NodeName Boards CoreSpecCount CoresPerSocket CPUs CpuSpecList Feature Features Gres
        MemSpecLimit Procs RealMemory Sockets SocketsPerBoard State ThreadsPerCore Weight""",
    "partition": """
        PartitionName Default MaxNodes MaxTime Nodes OverSubscribe=EXCLUSIVE OverSubscribe=NO
        Shared=EXCLUSIVE Shared=NO Exclusive=NODE Exclusive=NO PreemptMode=OFF PreemptMode=CANCEL
        PreemptMode=REQUEUE Priority PriorityJobFactor PriorityTier QOS State TRESBillingWeights""",
    "association": """
        Cluster Account User Partition ParentName Share Priority GrpJobs GrpTRES MaxJobs MaxTRES
        MaxWall DefaultQOS""",
    "qos": """
        Name Priority Preempt PreemptMode=CLUSTER PreemptMode=OFF PreemptMode=CANCEL
        PreemptMode=REQUEUE Flags UsageFactor GrpJobs GrpTRES MaxTRES MaxWall MaxJobsPU MaxTRESPU
        MaxJobsPA MaxTRESPA""",
    "flag": "OverPartQOS PartitionMaxNodes PartitionTimeLimit",  # of a QOS
}

HARMLESS: dict[Scope, str] = {
    "setting": """
        Accounting* AcctGather* AllowSpec* Auth* Backup* BatchStartTimeout Bcast* Cert* CliFilter*
        CommunicationParameters CompleteWait=0 Control* CoreSpecPlugin CpuFreq* CredType CryptoType
        DataParser* DebugFlags DefCpuPerGPU DefMem* DependencyParameters DisableRootJobs EioTimeout
        EnforcePartLimits Epilog* ExtSensors* FairShareDampeningFactor FastSchedule FirstJobId
        GetEnvTimeout GpuFreqDef GresTypes GroupUpdate* HashPlugin HealthCheck* HttpParserType
        InactiveLimit InteractiveStepOptions JobAcctGather* JobComp* JobContainerType JobCredential*
        JobFileAppend JobSubmitPlugins KeepAliveTime KillOnBadExit KillWait Launch* LogTimeFormat
        Mail* MaxArraySize MaxBatchRequeue MaxDBDMsgs MaxJobCount MaxJobId MaxMem* MaxNodeCount
        MaxStepCount MaxTasksPerNode MessageTimeout Metrics* MinJobAge Mpi* NamespaceType
        OverTimeLimit PluginDir PlugStackConfig PreemptExemptTime=0 PreemptExemptTime=00:00:00
        PrEpP* PriorityUsageResetPeriod=NONE PrivateData ProctrackType Prolog* Propagate*
        RebootProgram ReconfigFlags RequeueExit* Resume* Resv* ReturnToService RoutePlugin
        SchedulerPort SchedulerTimeSlice ScronParameters Slurmctld* Slurmd* SlurmSched* SlurmUser
        Srun* StateSaveLocation SuspendExc* SuspendProgram SuspendRate SuspendTime=-1
        SuspendTime=INFINITE SuspendTimeout Switch* Task* TCPTimeout TLS* TmpFS
        TopologyPlugin=topology/none TopologyPlugin=topology/flat TopologyPlugin=topology/default
        TrackWCKey TreeWidth Unkillable* UrlParserType UsePAM VSizeFactor WaitTime X11Parameters""",
    "parameter": """
        allow_zero_lic batch_sched_delay bf_continue bf_max_time bf_yield_* build_queue_timeout
        disable_hetjob_steps disable_job_shrink enable_hetjob_steps enable_user_top
        kill_invalid_depend max_array_tasks max_depend_depth max_rpc_cnt max_sched_time
        max_script_size max_submit_line_size no_env_cache nohold_on_prolog_fail
        requeue_setup_env_fail salloc_wait_nodes sbatch_wait_nodes sched_min_interval
        send_user_signal step_retry_* CR_CORE_DEFAULT_DIST_BLOCK CR_ONE_TASK_PER_CORE FAIR_TREE""",
    "node": "BcastAddr CpuBind NodeAddr NodeHostname Port Reason TmpDisk",
    "partition": """
        AllocNodes Allow* Alternate CpuBind DefaultTime DefCpuPerGPU DefMem* Deny* DisableRootJobs
        ExclusiveUser=NO GraceTime=0 Hidden LLN=NO MaxCPUsPerNode=UNLIMITED MaxMem* MinNodes
        OverTimeLimit ReqResv=NO ResumeTimeout RootOnly SuspendTimeout""",
    "association": "ID LFT RGT Lineage ParentID Comment QOS GrpSubmit* MaxSubmit*",
    "qos": "ID Description GraceTime=00:00:00 GrpSubmit* MaxSubmit* MinTRES",
    "flag": "DenyOnLimit PartitionMinNodes",
}

_PATTERNS = {scope: (USED[scope] + " " + HARMLESS[scope]).lower().split() for scope in USED}


def is_known(scope: Scope, name: str, value: str = "") -> bool:
    spellings = name.lower(), f"{name}={value}".lower()
    return any(fnmatchcase(spellings["=" in each], each) for each in _PATTERNS[scope])
