"""From the LLVM text that Quadrants makes of a kernel to an object file for this processor.

Quadrants calls a loop's body through a pointer, once an iteration, and the body fetches each argument again after every
store. Here each block of iterations copies the arguments and inlines the body, so they stay in registers and simple
loops are vectorised.
"""

import functools
import re
from collections.abc import Sequence

import llvmlite.binding as llvm

from vitriol.core.compute.launching import Argument
from vitriol.core.compute.translating import has_vector_extremes

_TASK = re.compile(r"^define (void @(\w+_kernel_(\d+)_(serial|range_for))\(.*?^}$)", re.M | re.S)
_BODY = re.compile(r"store ptr @(function_body[.\d]*),")
_LAUNCH = re.compile(r"call void %[\w.]+\(ptr [^,]+, (i32 [^,]+), i32 [^,]+, (ptr [^,]+), ptr .*range_for_task\).*")
# With these, a vector's lanes and a loop's last few iterations could round differently.
_LIBERTIES = re.compile(r"^(?!.*@llvm\.vector\.reduce)(.*?) reassoc ninf nsz afn", re.M)
# Each kind of word: its type in a kernel, its type as it is given, and the cast between them.
_NUMBERS: dict[type | None, tuple[str, str, str]] = {
    int: ("i32", "i64", "trunc"), float: ("float", "double", "fptrunc"), None: ("ptr", "ptr", "bitcast"),
}  # fmt: skip

# A body's context begins with the address of the arguments, and that of the runtime.
_OWN_CONTEXT = """
  %own = alloca [8 x ptr]
  %copy = alloca %arguments
  %shared = load ptr, ptr %context
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %copy, ptr align 8 %shared, i64 {size}, i1 false)
  store ptr %copy, ptr %own
  %at_runtime = getelementptr ptr, ptr %context, i32 1
  %runtime = load ptr, ptr %at_runtime
  %own_runtime = getelementptr ptr, ptr %own, i32 1
  store ptr %runtime, ptr %own_runtime
"""
_SERIAL = """
define internal void @{name}.run(ptr %context) noinline {{
  {own_context}
  call void @{name}(ptr %own) alwaysinline
  ret void
}}
"""
# The range is Quadrants' `range_task_helper_context`.
_BLOCK = """
define internal void @{body}.block(ptr %range, i32 %block) {{
entry:
  %context = load ptr, ptr %range
  {own_context}
  %at_bounds = getelementptr i8, ptr %range, i32 40
  %bounds = load [3 x i32], ptr %at_bounds
  %begin = extractvalue [3 x i32] %bounds, 0
  %end = extractvalue [3 x i32] %bounds, 1
  %length = extractvalue [3 x i32] %bounds, 2
  %skipped = mul i32 %block, %length
  %first = add i32 %begin, %skipped
  %full = add i32 %first, %length
  %stop = call i32 @llvm.smin.i32(i32 %full, i32 %end)
  br label %iterate
iterate:
  %index = phi i32 [%first, %entry], [%next, %iterate]
  call void @{body}(ptr %own, ptr null, i32 %index) alwaysinline
  %next = add nsw i32 %index, 1
  %more = icmp slt i32 %next, %stop
  br i1 %more, label %iterate, label %done
done:
  ret void
}}
"""


@functools.cache
def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(cpu, features, reloc="pic", codemodel="small")


def object_file(text: str, vectorise: bool = True) -> bytes:
    """Optimise and compile a module of LLVM's text."""
    machine = target_machine()
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.slp_vectorization, options.loop_unrolling = vectorise, False, False
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)
        if vectorise and has_vector_extremes(str(module)):
            return object_file(text, vectorise=False)
        return bytes(machine.emit_object(module))


def with_entry(text: str, name: str, slots: Sequence[Argument], used: Sequence[Argument]) -> str:
    """Return a kernel's module with one public function, `name`, which runs its tasks in order.

    That takes words of eight bytes: the runtime's address, then each `used` slot's number, or address and shape.
    """
    size = "ptrtoint (ptr getelementptr (%arguments, ptr null, i32 1) to i64)"
    own_context, calls, added = _OWN_CONTEXT.format(size=size), {}, []

    def rewritten(found: re.Match[str]) -> str:
        task, task_name, number, kind = found.groups()
        if kind == "serial":
            calls[int(number)] = f"{task_name}.run"
            added.append(_SERIAL.format(name=task_name, own_context=own_context))
        else:
            calls[int(number)] = task_name
            for body in _BODY.findall(task):  # There is none if the loop is always empty.
                added.append(_BLOCK.format(body=body, own_context=own_context))
                task = _BODY.sub("store ptr null,", task)
                task = _LAUNCH.sub(rf"call void @parallel_for(\1, \2, ptr @{body}.block)", task)
        return f"define internal {task}"

    text = _TASK.sub(rewritten, _LIBERTIES.sub(r"\1 ninf nsz", text))
    if re.search(r"^define (?!internal)|@cpu_parallel_range_for_task\)", text, re.M):
        raise TypeError("Quadrants has made a kind of task that Vitriol cannot launch.")
    types = [f"{{ [{slot.axes} x i32], ptr }}" if slot.axes else _NUMBERS[slot.kind][0] for slot in slots]
    return "\n".join([
        text, f"%arguments = type {{ {', '.join(types)} }}", "declare void @parallel_for(i32, ptr, ptr)", *added,
        f"define void @{name}(ptr %words) {{", *_unpacking(slots, used),
        *(f"call void @{calls[number]}(ptr %context)" for number in sorted(calls)), "ret void", "}",
    ])  # fmt: skip


def _unpacking(slots: Sequence[Argument], used: Sequence[Argument]) -> list[str]:
    """Return the instructions that fill a context and its arguments from the words."""
    places: list[tuple[type | None, str]] = [(None, "[8 x ptr], ptr %context, i32 0, i32 1")]
    for slot in used:
        member = f"%arguments, ptr %filled, i32 0, i32 {slots.index(slot)}"
        if slot.axes:
            places += [(None, f"{member}, i32 1"), *((int, f"{member}, i32 0, i32 {n}") for n in range(slot.axes))]
        else:
            places.append((slot.kind, member))
    lines = ["%context = alloca [8 x ptr]", "%filled = alloca %arguments, align 8", "store ptr %filled, ptr %context"]
    for n, (kind, place) in enumerate(places):
        narrow, wide, cast = _NUMBERS[kind]
        lines += [
            f"%from{n} = getelementptr i64, ptr %words, i32 {n}", f"%word{n} = load {wide}, ptr %from{n}, align 1",
            f"%value{n} = {cast} {wide} %word{n} to {narrow}", f"%to{n} = getelementptr {place}",
            f"store {narrow} %value{n}, ptr %to{n}",
        ]  # fmt: skip
    return lines
