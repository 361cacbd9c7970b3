"""rankfit declares what it uses of NVML itself. This compiles that against NVIDIA's own nvml.h."""

import importlib.metadata
import pathlib
import subprocess

ROOT = pathlib.Path(__file__).parents[3]

CONSTANTS = {
    "RF_NVML_SUCCESS": "NVML_SUCCESS",
    "RF_NVML_NOT_FOUND": "NVML_ERROR_NOT_FOUND",
    "RF_NVML_DRIVER_NOT_LOADED": "NVML_ERROR_DRIVER_NOT_LOADED",
    "RF_NVML_TEXT_SIZE": "NVML_DEVICE_UUID_V2_BUFFER_SIZE",
    "(RF_NVML_TEXT_SIZE)": "NVML_DEVICE_NAME_V2_BUFFER_SIZE",
    "RF_NVML_GPM_VERSION": "NVML_GPM_METRICS_GET_VERSION",
    "RF_NVML_GPM_SM_ACTIVITY": "NVML_GPM_METRIC_SM_UTIL",
    "RF_NVML_GPM_TENSOR_ACTIVITY": "NVML_GPM_METRIC_ANY_TENSOR_UTIL",
    "sizeof(int)": "sizeof(nvmlReturn_t)",
}
# Each of our types, with NVIDIA's name for it and for each of its members.
TYPES = {
    "nvml_device_t": ("nvmlDevice_t", ""),
    "nvml_gpm_sample_t": ("nvmlGpmSample_t", ""),
    "nvml_utilization_t": ("nvmlUtilization_t", "gpu=gpu memory=memory"),
    "nvml_memory_t": ("nvmlMemory_t", "total=total free=free used=used"),
    "nvml_process_t": (
        "nvmlProcessInfo_t",
        "pid=pid memory=usedGpuMemory gpu_instance=gpuInstanceId",
    ),
    "nvml_process_use_t": ("nvmlProcessUtilizationSample_t", "pid=pid time=timeStamp sm=smUtil"),
    "nvml_gpm_metric_t": ("nvmlGpmMetric_t", "id=metricId status=nvmlReturn value=value"),
    "nvml_gpm_query_t": (
        "nvmlGpmMetricsGet_t",
        "version=version count=numMetrics earlier=sample1 later=sample2 metrics[1]=metrics[1]",
    ),
}
# With our names standing for NVIDIA's types, each row has to be that function's declaration.
FUNCTIONS = """
#define DECLARE_AGAIN(member, symbol, ...) \\
    _Static_assert(sizeof(&symbol), ""); nvmlReturn_t symbol(__VA_ARGS__);
RF_NVML_NEEDED(DECLARE_AGAIN)
RF_NVML_OPTIONAL(DECLARE_AGAIN)
const char *nvmlErrorString(nvmlReturn_t);
"""


def conditions():
    for ours, theirs in CONSTANTS.items():
        yield f"(long){ours} == (long){theirs}"
    for ours, (theirs, members) in TYPES.items():
        yield f"sizeof({ours}) {'>=' if ours == 'nvml_gpm_query_t' else '=='} sizeof({theirs})"
        for own, other in (pair.split("=") for pair in members.split()):
            yield f"offsetof({ours}, {own}) == offsetof({theirs}, {other})"
            yield f"sizeof((({ours} *)0)->{own}) == sizeof((({theirs} *)0)->{other})"


def test_constants_layouts_and_functions_are_nvidias():
    (header,) = (f for f in importlib.metadata.files("nvidia-nvml-dev") if f.name == "nvml.h")
    source = [f'#include "{header.locate()}"', '#include "lib/node/nvml_library.h"']
    source += [f'_Static_assert({each}, "{each}");' for each in conditions()]
    source += [f"#define {ours} {theirs}" for ours, (theirs, _) in TYPES.items()]
    compiled = subprocess.run(
        ["cc", "-std=c11", "-fsyntax-only", f"-iquote{ROOT}", "-xc", "-"],
        input="\n".join([*source, FUNCTIONS]),
        capture_output=True,
        text=True,
        check=False,
    )
    assert compiled.returncode == 0, compiled.stderr
