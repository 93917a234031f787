"""The threads that share a kernel's loops on the CPU.

A loop's blocks are dealt out in runs, one for each thread, so that a core meets the same tiles in one kernel after
another. A thread that has finished its run steals from the others'. The caller works too, and waits only for blocks
that have begun, so a core that another process has taken holds nothing up. Idle threads stay awake for a moment, since
waking one takes longer than most loops.

It is LLVM's text because the threads must run without Python's lock, and users have no C compiler.
"""

import ctypes
from collections.abc import Mapping

MOST_THREADS = 1024
CALLED = ("use_threads", "prepare_seat", "help")  # The functions of `SOURCE` that `ThreadPool` needs.

# A seat is two cache lines: the end of its run and its next block in one word, then `asleep` and a semaphore.
SOURCE = f"""
%seat = type {{ i64, [56 x i8], i32, i32, [56 x i8] }}
@seats = internal global [{MOST_THREADS} x %seat] zeroinitializer, align 128
@threads = internal global i32 1, align 128
@taken = internal global i32 0, align 128
@left = internal global i32 0, align 128
@loop = internal global {{ ptr, ptr, i32 }} zeroinitializer, align 128

declare i32 @sem_wait(ptr)
declare i32 @sem_post(ptr)
declare i32 @sched_yield()
declare void @llvm.x86.sse2.pause()

define void @use_threads(i32 %count) {{
  store atomic i32 %count, ptr @threads seq_cst, align 4
  ret void
}}

define internal i1 @has_block(i64 %run) {{
  %end = lshr i64 %run, 32
  %block = and i64 %run, 4294967295
  %has = icmp ult i64 %block, %end
  ret i1 %has
}}

; The caller waits for the loop's end, and the others for a block.
define internal i1 @is_due(i32 %me) {{
  %is_caller = icmp eq i32 %me, 0
  br i1 %is_caller, label %caller, label %helper
caller:
  %left = load atomic i32, ptr @left seq_cst, align 4
  %ended = icmp eq i32 %left, 0
  ret i1 %ended
helper:
  %seat = getelementptr %seat, ptr @seats, i32 %me
  %run = load atomic i64, ptr %seat seq_cst, align 8
  %has = call i1 @has_block(i64 %run)
  ret i1 %has
}}

define internal void @wait(i32 %me, i32 %turns) {{
entry:
  %asleep = getelementptr %seat, ptr @seats, i32 %me, i32 2
  %semaphore = getelementptr %seat, ptr @seats, i32 %me, i32 4
  %is_caller = icmp eq i32 %me, 0
  br label %look
look:
  %turn = phi i32 [0, %entry], [%next, %pause], [%next, %yield], [0, %rise]
  %next = add i32 %turn, 1
  %due = call i1 @is_due(i32 %me)
  br i1 %due, label %done, label %idle
idle:
  %tired = icmp sge i32 %turn, %turns
  br i1 %tired, label %doze, label %spin
spin:
  br i1 %is_caller, label %pause, label %yield
pause:
  call void @llvm.x86.sse2.pause()
  br label %look
yield:
  call i32 @sched_yield()
  br label %look
doze:
  store atomic i32 1, ptr %asleep seq_cst, align 4
  %due_now = call i1 @is_due(i32 %me)
  br i1 %due_now, label %rise, label %sleep
sleep:
  call i32 @sem_wait(ptr %semaphore)
  br label %rise
rise:
  store atomic i32 0, ptr %asleep seq_cst, align 4
  br label %look
done:
  ret void
}}

define internal void @wake(i32 %thread) {{
  %asleep = getelementptr %seat, ptr @seats, i32 %thread, i32 2
  %was = atomicrmw xchg ptr %asleep, i32 0 seq_cst
  %slept = trunc i32 %was to i1
  br i1 %slept, label %post, label %done
post:
  %semaphore = getelementptr %seat, ptr @seats, i32 %thread, i32 4
  call i32 @sem_post(ptr %semaphore)
  br label %done
done:
  ret void
}}

; A loop cannot end while one of its blocks is claimed, so its body is read after each claim.
define internal void @drain(i32 %me) {{
entry:
  %width = load atomic i32, ptr getelementptr (i8, ptr @loop, i32 16) seq_cst, align 4
  br label %look
look:
  %step = phi i32 [0, %entry], [%step, %work], [%next, %move]
  %made = phi i32 [0, %entry], [%more, %work], [%made, %move]
  %past = add i32 %me, %step
  %whose = urem i32 %past, %width
  %seat = getelementptr %seat, ptr @seats, i32 %whose
  %seen = load atomic i64, ptr %seat seq_cst, align 8
  %may_have = call i1 @has_block(i64 %seen)
  br i1 %may_have, label %claim, label %move
claim:
  %run = atomicrmw add ptr %seat, i64 1 seq_cst
  %has = call i1 @has_block(i64 %run)
  br i1 %has, label %work, label %move
work:
  %body = load ptr, ptr @loop
  %range = load ptr, ptr getelementptr (i8, ptr @loop, i32 8)
  %block = trunc i64 %run to i32
  call void %body(ptr %range, i32 %block)
  %more = add i32 %made, 1
  br label %look
move:
  %next = add i32 %step, 1
  %round = icmp eq i32 %next, %width
  br i1 %round, label %count, label %look
count:
  %left = atomicrmw sub ptr @left, i32 %made seq_cst
  %last = icmp eq i32 %left, %made
  br i1 %last, label %tell, label %done
tell:
  call void @wake(i32 0)
  br label %done
done:
  ret void
}}

define ptr @help(ptr %number) {{
  %me = ptrtoint ptr %number to i32
  br label %again
again:
  call void @wait(i32 %me, i32 600)
  call void @drain(i32 %me)
  br label %again
}}

; While one Python thread has the pool, another's loops run on that thread alone.
define void @parallel_for(i32 %blocks, ptr %range, ptr %body) {{
entry:
  %threads = load atomic i32, ptr @threads seq_cst, align 4
  %width = call i32 @llvm.smin.i32(i32 %blocks, i32 %threads)
  %several = icmp sgt i32 %width, 1
  br i1 %several, label %take, label %alone
take:
  %was = atomicrmw xchg ptr @taken, i32 1 seq_cst
  %busy = trunc i32 %was to i1
  br i1 %busy, label %alone, label %share
alone:
  %block = phi i32 [0, %entry], [0, %take], [%after, %one]
  %remains = icmp slt i32 %block, %blocks
  br i1 %remains, label %one, label %done
one:
  call void %body(ptr %range, i32 %block)
  %after = add i32 %block, 1
  br label %alone
share:
  store ptr %body, ptr @loop
  store ptr %range, ptr getelementptr (i8, ptr @loop, i32 8)
  store atomic i32 %width, ptr getelementptr (i8, ptr @loop, i32 16) seq_cst, align 4
  store atomic i32 %blocks, ptr @left seq_cst, align 4
  %all = zext i32 %blocks to i64
  %parts = zext i32 %width to i64
  br label %deal
deal:
  %thread = phi i32 [0, %share], [%next, %deal]
  %begin = phi i64 [0, %share], [%end, %deal]
  %next = add i32 %thread, 1
  %dealt = zext i32 %next to i64
  %scaled = mul i64 %all, %dealt
  %end = udiv i64 %scaled, %parts
  %high = shl i64 %end, 32
  %run = or i64 %high, %begin
  %seat = getelementptr %seat, ptr @seats, i32 %thread
  store atomic i64 %run, ptr %seat seq_cst, align 8
  call void @wake(i32 %thread)
  %last = icmp eq i32 %next, %width
  br i1 %last, label %join, label %deal
join:
  call void @drain(i32 0)
  call void @wait(i32 0, i32 3000)
  store atomic i32 0, ptr @taken seq_cst, align 4
  br label %done
done:
  ret void
}}

declare i32 @sem_init(ptr, i32, i32)

define void @prepare_seat(i32 %thread) {{
  %semaphore = getelementptr %seat, ptr @seats, i32 %thread, i32 4
  call i32 @sem_init(ptr %semaphore, i32 0, i32 0)
  ret void
}}
"""


class ThreadPool:
    """The pool of this process. `address` has those of its functions, once `SOURCE` is loaded."""

    def __init__(self, address: Mapping[str, int]) -> None:
        taking_a_number = ctypes.CFUNCTYPE(None, ctypes.c_int)
        self._use, self._prepare = taking_a_number(address["use_threads"]), taking_a_number(address["prepare_seat"])
        self._help, self._started = ctypes.c_void_p(address["help"]), 1
        self._prepare(0)

    def use(self, threads: int) -> None:
        """Share loops among so many threads, the caller's included. If one cannot start, the rest take its blocks."""
        for number in range(self._started, threads):
            self._prepare(number)
            ctypes.CDLL(None).pthread_create(ctypes.byref(ctypes.c_void_p()), None, self._help, ctypes.c_void_p(number))
        self._started = max(self._started, threads)
        self._use(threads)
