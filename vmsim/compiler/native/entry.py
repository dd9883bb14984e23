"""The two ways into a kernel's code: from Python, and from a program of XLA's."""

import platform

from vmsim.compiler.native.frame import ALIGNMENT, LANES, LAYOUT, RUNS, TABLE

RUN, HANDLER, FIRST_PIECE = "run", "handler", "first_piece"
# Like XLA, take subnormal numbers as zero. A motion that has died out is otherwise slow to compute.
_FLUSH = """
%mode = alloca i32
call void @llvm.x86.sse.stmxcsr(ptr %mode)
%before = load i32, ptr %mode
%flushing = or i32 %before, 32832
store i32 %flushing, ptr %mode
call void @llvm.x86.sse.ldmxcsr(ptr %mode)"""
_RESTORE = """
store i32 %before, ptr %mode
call void @llvm.x86.sse.ldmxcsr(ptr %mode)"""


def entry_points(lanes: int, addresses: int) -> str:
    return _run(lanes, addresses) + _handler(addresses)


def _run(lanes: int, addresses: int) -> str:
    """It takes a batch's runs a vector at a time. Spare lanes repeat the last run."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    runs = "".join(
        f"""
%wanted{lane} = add i64 %done, {lane}
%over{lane} = icmp sgt i64 %wanted{lane}, %last
%run{lane} = select i1 %over{lane}, i64 %last, i64 %wanted{lane}
%lane{lane} = getelementptr i8, ptr %frame, i64 {LANES + 8 * lane}
store i64 %run{lane}, ptr %lane{lane}"""
        for lane in range(lanes)
    )
    return f"""
define void @{RUN}(ptr %table) nounwind {{
start:{_FLUSH * is_x86}
{_field("memory", "ptr", "%table", 8 * (addresses - 1))}
%number = ptrtoint ptr %memory to i64
%short = sub i64 0, %number
%gap = and i64 %short, {ALIGNMENT - 1}
%frame = getelementptr i8, ptr %memory, i64 %gap
%layout = load ptr, ptr %table
%for_table = getelementptr i8, ptr %frame, i64 {TABLE}
store ptr %table, ptr %for_table
%for_layout = getelementptr i8, ptr %frame, i64 {LAYOUT}
store ptr %layout, ptr %for_layout
{_field("runs", "i64", "%layout", 8 * RUNS)}
%last = sub i64 %runs, 1
br label %body
body:
%done = phi i64 [0, %start], [%following, %body]{runs}
call void @{FIRST_PIECE}(ptr %frame)
%following = add i64 %done, {lanes}
%more = icmp slt i64 %following, %runs
br i1 %more, label %body, label %end
end:{_RESTORE * is_x86}
ret void
}}"""


def _handler(addresses: int) -> str:
    """For XLA's typed FFI. The offsets are those of the structures in its `c_api.h`.

    XLA first asks for the handler's metadata, which is the version of that header.
    """
    return f"""
define ptr @{HANDLER}(ptr %call) nounwind {{
start:
%table = alloca ptr, i32 {addresses}
{_field("extension", "ptr", "%call", 8)}
%is_plain = icmp eq ptr %extension, null
br i1 %is_plain, label %execute, label %extended
extended:
{_field("kind", "i32", "%extension", 8)}
%is_query = icmp eq i32 %kind, 1
br i1 %is_query, label %answer, label %execute
answer:
{_field("metadata", "ptr", "%extension", 24)}
%version = getelementptr i8, ptr %metadata, i64 24
store <3 x i32> <i32 0, i32 3, i32 0>, ptr %version, align 4
ret ptr null
execute:
{_field("count", "i64", "%call", 56)}
{_field("operands", "ptr", "%call", 72)}
{_field("results", "ptr", "%call", 112)}
br label %body
body:
%done = phi i64 [0, %execute], [%following, %body]
%is_operand = icmp slt i64 %done, %count
%later = sub i64 %done, %count
%list = select i1 %is_operand, ptr %operands, ptr %results
%index = select i1 %is_operand, i64 %done, i64 %later
%item = getelementptr ptr, ptr %list, i64 %index
%buffer = load ptr, ptr %item
{_field("data", "ptr", "%buffer", 24)}
%entry = getelementptr ptr, ptr %table, i64 %done
store ptr %data, ptr %entry
%following = add i64 %done, 1
%more = icmp slt i64 %following, {addresses}
br i1 %more, label %body, label %end
end:
call void @{RUN}(ptr %table)
ret ptr null
}}"""


def _field(name: str, kind: str, structure: str, offset: int) -> str:
    place = f"%{name}_place = getelementptr i8, ptr {structure}, i64 {offset}"
    return f"{place}\n%{name} = load {kind}, ptr %{name}_place"
