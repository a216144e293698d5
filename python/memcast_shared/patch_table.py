"""Every name of another library that memcast replaces or wraps. docs/contributing/patches.md explains the columns."""

import re
from typing import NamedTuple

Version = tuple[int, ...]


def version_in(text: str) -> Version:
    """The first two numbers."""
    return tuple(map(int, re.findall(r"\d+", text)[:2]))


class Patch(NamedTuple):
    name: str  # `module:path`
    versions: str  # `2.10-2.12`, or `2.13-` for that one and all later ones.
    parameters: str  # A `*` stands for any that memcast only passes on.
    purpose: str
    is_borrowed: bool = False  # The module imports the function from another, and its callers look for it here.

    @property
    def module(self) -> str:
        return self.name.partition(":")[0]

    @property
    def library(self) -> str:
        return self.module.partition(".")[0]

    @property
    def since(self) -> Version:
        return version_in(self.versions.partition("-")[0])

    def holds_for(self, version: Version) -> bool:
        until = version_in(self.versions.partition("-")[2])
        return self.since <= version <= (until or version)


# fmt: off
_STEPS = [
    Patch("torch.nn:Module.__init__", "2.10-", "self*", "find the job's modules"),
    Patch("torch.nn:Module.__setstate__", "2.10-", "self*", "find modules that are copied or loaded"),
    Patch("torch.nn:Module._apply", "2.10-", "*", "see that weights have moved"),
    Patch("torch.cuda:CUDAGraph.replay", "2.10-", "self*", "count each replay as work"),
    Patch("torch.nn:Module._call_impl", "2.10-", "self, args, kwargs", "mark each call of a module"),
    Patch("torch.autograd:backward", "2.10-", "*", "mark backward passes"),
    Patch("torch.optim:Optimizer.profile_hook_step", "2.10-", "func", "mark the steps of optimizers"),
    Patch("torch:save", "2.10-", "*", "mark saving", is_borrowed=True),
    Patch("transformers.cache_utils:Cache.update", "4.56-", "*", "label the cache of keys and values"),
    Patch("torch._C:_cuda_setMemoryFraction", "2.10-", "*", "learn the script's own limit", is_borrowed=True),
    Patch("torch._ops:_Ops.load_library", "2.10-", "*", "follow the values of an extension's kernels"),
    Patch("os:_exit", "3.10-", "*", "end the recording of a process that skips its exit handlers", is_borrowed=True),
    Patch("ctypes:CDLL.__getitem__", "3.10-", "self, *", "count what a library takes from CUDA itself"),
    Patch("threading:excepthook", "3.10-", "*", "learn of an error that ends a thread", is_borrowed=True),
]

_LARGE_FILES = [
    Patch("torch.nn:Parameter.__new__", "2.10-", "*", "keep weights out of the host's memory"),
    Patch("torch:UntypedStorage.from_file", "2.10-", "*", "leave mapped weights unread"),
    Patch("torch:load", "2.10-", "f, *mmap*", "map a large checkpoint", is_borrowed=True),
    Patch("torch.serialization:_open_zipfile_writer_file.__enter__", "2.10-", "self", "save blank weights as holes"),
    Patch("safetensors.torch:save_file", "0.4-", "tensors, filename, metadata*", "mark saving, and leave holes"),
    Patch("numpy:memmap.__new__", "2.1-", "*filename, dtype, mode, offset*", "map a dataset without copying it",
          is_borrowed=True),
    Patch("numpy:memmap.flush", "2.1-", "self", "copy a mapped file once it has changed", is_borrowed=True),
]

_WEIGHTS = [
    Patch("huggingface_hub.file_download:hf_hub_download", "0.34-",
          "repo_id, filename, subfolder, repo_type, revision, *cache_dir, local_dir, *", "fetch no tensors"),
    Patch("huggingface_hub._snapshot_download:snapshot_download", "0.34-", "repo_id, *cache_dir, *ignore_patterns, *",
          "fetch no tensors"),
    Patch("huggingface_hub.file_download:try_to_load_from_cache", "0.34-", "repo_id, filename, cache_dir, *",
          "find what memcast has fetched"),
    Patch("huggingface_hub.hf_api:HfApi.resolve_revision", "1.26-", "self, repo_id, *cache_dir, *",
          "leave the Hub's cache as it is"),
    Patch("transformers.modeling_utils:PreTrainedModel.from_pretrained", "4.56-", "*", "load without weights"),
    Patch("transformers.modeling_utils:_get_resolved_checkpoint_files", "4.56-", "pretrained_model_name_or_path, *",
          "load without weights"),
    Patch("transformers.core_model_loading:ThreadPoolExecutor", "5.0-", "*", "load in one order", is_borrowed=True),
    Patch("diffusers.models.modeling_utils:ModelMixin.from_pretrained", "0.35-", "*", "load without weights"),
    Patch("diffusers.pipelines.pipeline_utils:DiffusionPipeline.from_pretrained", "0.35-", "*", "load without weights"),
    Patch("peft.peft_model:PeftModel.load_adapter", "0.17-", "self, model_id, adapter_name, *", "load without weights"),
    Patch("peft.peft_model:load_peft_weights", "0.17-", "model_id, *", "load without weights", is_borrowed=True),
    Patch("timm.models._builder:load_pretrained", "1.0-", "model, pretrained_cfg, *", "load without weights"),
    Patch("torchvision.models._api:WeightsEnum.get_state_dict", "0.25-", "self, *", "load without weights"),
    Patch("torch.hub:download_url_to_file", "2.10-", "url, *", "fetch no weights"),
    Patch("torch.nn:Module.load_state_dict", "2.10-", "self, state_dict, strict*", "load without weights"),
]

_LOADERS = [
    Patch("torch.utils.data.dataloader:_BaseDataLoaderIter.__init__", "2.10-", "self, loader*", "see an epoch begin"),
    Patch("torch.utils.data.dataloader:_BaseDataLoaderIter._reset", "2.10-", "self, loader*", "see an epoch begin"),
    Patch("torch.utils.data.dataloader:_BaseDataLoaderIter.__next__", "2.10-", "self", "skip batches that repeat"),
]

_LAUNCHERS = [
    Patch("torch.distributed.launcher.api:launch_agent", "2.10-2.12", "config, entrypoint, args",
          "start only the ranks that can differ"),
    Patch("torch.distributed.launcher.api:launch_agent", "2.13-", "config, entrypoint, args, health_check_server",
          "start only the ranks that can differ"),
    Patch("torch.multiprocessing.spawn:start_processes", "2.10-", "fn, args, nprocs*", "give the processes cards"),
    Patch("torch.multiprocessing:start_processes", "2.10-", "fn, args, nprocs*", "give the processes cards",
          is_borrowed=True),
    Patch("accelerate.commands.launch:_validate_launch_command", "1.0-", "args", "give the processes cards"),
    Patch("accelerate.utils.launch:is_port_in_use", "1.0-", "port", "do without a socket", is_borrowed=True),
    *(Patch(f"{package}.utilities.device_parser:_sanitize_gpu_ids", "2.4-", "gpus*", "give the processes cards")
      for package in ("lightning.fabric", "lightning_fabric")),
    *(Patch(f"{package}.plugins.environments.lightning:find_free_network_port", "2.4-", "", "do without a socket")
      for package in ("lightning.fabric", "lightning_fabric")),
]

_RANKS = [
    Patch("torch.distributed.distributed_c10d:rendezvous", "2.10-", "url, rank, world_size, kwargs",
          "do without a socket", is_borrowed=True),
    Patch("torch.distributed.distributed_c10d:_store_based_barrier", "2.10-", "*", "wait for no rank that is not run"),
    Patch("torch.distributed.distributed_c10d:_new_process_group_helper", "2.10-",
          "group_size, group_rank, global_ranks_in_group, backend, store, group_name, backend_options, *device_id*",
          "stand in for NCCL and Gloo"),
    Patch("torch.distributed.pipelining.stage:_PipelineStageBase.__init__", "2.10-", "self*", "run every stage"),
    Patch("torch.distributed.checkpoint.default_planner:_validate_global_plan", "2.10-", "global_plan, metadata",
          "save a checkpoint without the plans of the ranks that are not run"),
    Patch("torch.nn:DataParallel.__init__", "2.10-", "self, module, device_ids*", "find the cards that it names"),
    Patch("torch.nn:Module._replicate_for_data_parallel", "2.10-", "self", "give a module's copies its name"),
    Patch("torch.nn.parallel.data_parallel:parallel_apply", "2.10-", "modules*", "call a module's copies in turn",
          is_borrowed=True),
    Patch("torch.nn.parallel:DistributedDataParallel._ddp_init_helper", "2.10-", "self*", "label DDP's buckets"),
    Patch("torch.distributed:Reducer._rebuild_buckets", "2.10-", "*", "label DDP's buckets"),
    *(Patch(f"torch.distributed.fsdp._flat_param:FlatParamHandle.{method}", "2.10-", "self*", "label FSDP's storages")
      for method in ("shard", "pre_unshard", "unshard")),
    *(Patch(f"torch.distributed.fsdp._fully_shard._fsdp_param_group:FSDPParamGroup.{method}", "2.10-", "self*",
            "label FSDP's storages") for method in ("unshard", "wait_for_unshard")),
    Patch("torch.distributed.fsdp._fully_shard._fsdp_param_group:foreach_reduce", "2.10-", "fsdp_params, *",
          "label FSDP's gradients", is_borrowed=True),
]

_COMPILING = [
    Patch("torch._dynamo.trace_rules:check", "2.10-", "obj*", "keep the hooks out of compiled graphs"),
    Patch("torch._dynamo.callback:CompilationCallbackHandler.run_start_callbacks", "2.10-", "*",
          "see that compiling begins"),
    Patch("torch._dynamo.callback:CompilationCallbackHandler.run_end_callbacks", "2.10-", "*",
          "see that compiling has ended"),
    Patch("torch._inductor.runtime.triton_heuristics:CachingAutotuner.precompile", "2.10-", "*", "compile no kernel"),
    Patch("torch._inductor.runtime.triton_heuristics:CachingAutotuner.run", "2.10-",
          "self, args, stream, benchmark_run, kwargs", "launch no kernel"),
    Patch("torch._inductor.fx_passes.pad_mm:should_pad", "2.10-2.10", "key, ori_time, pad_time", "try both paddings"),
    Patch("torch._inductor.fx_passes.pad_mm:is_padded_faster", "2.11-", "key, ori_time, pad_time", "try both paddings"),
    Patch("torch._inductor.fx_passes.pad_mm:is_mm_compute_bound", "2.10-", "*", "try both paddings"),
    Patch("torch._inductor.select_algorithm:AlgorithmSelectorCache.__call__", "2.10-", "self, name, choices, *",
          "choose a kernel without timing it"),
    Patch("torch.utils._triton:triton_hash_with_backend", "2.10-", "", "do without a driver"),
    Patch("triton.runtime.jit:JITFunction.run", "3.6-", "self, args, *", "launch no kernel"),
    Patch("triton.backends.nvidia.driver:CudaUtils.__init__", "3.6-", "self", "do without a driver"),
]

_SERVING = [
    Patch("socket:socket.bind", "3.10-", "*", "keep a server from taking a port"),
    Patch("vllm.engine.arg_utils:EngineArgs.create_engine_config", "0.21-", "self*", "run the engine in this process"),
    Patch("vllm.v1.worker.gpu_worker:Worker.init_device", "0.21-", "self", "count what CUDA takes from then on"),
    Patch("vllm.distributed.parallel_state:_node_count", "0.21-", "pg", "run one rank for all"),
    Patch("vllm.distributed.parallel_state:in_the_same_node_as", "0.21-", "pg, source_rank", "run one rank for all"),
    Patch("vllm.distributed.device_communicators.shm_broadcast:MessageQueue.create_from_process_group", "0.21-", "*",
          "run one rank for all"),
    Patch("vllm.distributed.device_communicators.pynccl_wrapper:NCCLLibrary.__init__", "0.21-", "self, so_file",
          "do without NCCL"),
    Patch("flashinfer.jit.core:JitSpec.build_and_load", "0.6-", "self*", "compile no kernel"),
    Patch("flashinfer.jit.cubin_loader:download_file", "0.6-", "*", "download no kernel"),
    Patch("cutlass.base_dsl.compiler:CompileCallable.__call__", "4.4-", "self*", "compile no kernel"),
]

# For a module in Python, which runs with no CUDA at all.
_PHANTOM = [
    *(Patch(f"torch.cuda:{name}", "2.10-", "*", "answer for the phantom device", is_borrowed=True) for name in (
        "_exchange_device", "_initialized", "_lazy_init", "_maybe_exchange_device", "current_device", "device_count",
        "empty_cache", "get_device_capability", "get_device_name", "get_device_properties", "init", "is_available",
        "is_bf16_supported", "is_current_stream_capturing", "manual_seed_all", "set_device", "stream", "synchronize")),
    Patch("torch.nn:RNNBase.flatten_parameters", "2.10-", "self", "do without cuDNN"),
    Patch("torch.autograd:grad", "2.10-", "*", "run a model's own backward pass on its thread"),
]
# fmt: on

PATCHES = (*_STEPS, *_LARGE_FILES, *_WEIGHTS, *_LOADERS, *_LAUNCHERS, *_RANKS, *_COMPILING, *_SERVING, *_PHANTOM)


def patch_for(name: str, version: Version) -> Patch | None:
    """None where that version needs none. One that is older than any in the table is held to the oldest."""
    rows = [patch for patch in PATCHES if patch.name == name]
    oldest = min(patch.since for patch in PATCHES if patch.library == rows[0].library)
    return next((patch for patch in rows if patch.holds_for(max(version, oldest))), None)
