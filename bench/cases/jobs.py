"""The worker deleting accounts at an identity provider."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator

from harness import Database

from .. import programs
from ..datasets import tiny_tracker
from ..meter import Sample, cpu_seconds, private_memory
from ..results import Measurement, Result, at_least, at_most, speedup
from ..trials import KEY, OURS, Case, Run, poll

CONCURRENCY = 32
SLOW_PROVIDER_MS = 50
WORKERS = "SELECT pid FROM pg_stat_activity WHERE backend_type LIKE 'erasure%'"


class Queue:
    """Fills a queue in one transaction, and times from its commit until every receipt is completed."""

    def __init__(
        self, run: Run, database: Database, provider: programs.Provider, peer_pid: int | None
    ) -> None:
        self.run = run
        self.database = database
        self.provider = provider
        self.peer_pid = peer_pid
        self.done = 0

    def drain(self, count: int) -> Sample:
        first, last = self.done + 1, self.done + count
        self.done = last
        self.database.execute("BEGIN")
        if self.peer_pid:
            label, jobs, others = "graphile-worker", "graphile_worker._private_jobs", [self.peer_pid]
            self.database.execute(PEER_JOBS, first, last)
        else:
            label, jobs, others = OURS, "erasure.jobs", []
            self.database.execute(OUR_JOBS, KEY, first, last)
        self.database.execute("COMMIT")
        with self.run.meter(self.database, label, *others) as sample:
            # Asking the provider costs the database nothing.
            poll(lambda: self.provider.deletes() >= last, interval=0.02)
            poll(lambda: not self.database.value(f"SELECT EXISTS (SELECT FROM {jobs})"))
        sample.value = count / sample.value
        return sample

    def check(self) -> None:
        ours = "erasure.receipts WHERE status = 'completed'"
        completed = self.database.count(
            "app_receipts WHERE body ->> 'status' = 'completed'" if self.peer_pid else ours
        )
        assert completed == self.done == self.provider.deletes(), (
            "each job must make one call and complete one receipt"
        )


OUR_JOBS = "SELECT count(erasure.erase_subject('account_' || n, %s || n)) FROM generate_series(%s, %s) n"
PEER_JOBS = """
    WITH receipts AS (
      INSERT INTO app_receipts
      SELECT gen_random_uuid(), sha256(int8send(n)), sha256(int8send(-n)), '{"status": "pending"}'
      FROM generate_series(%s, %s) n RETURNING id)
    SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
      SELECT ('deleteAccount', json_build_object('subject', id, 'receipt', id),
              NULL, NULL, NULL, NULL, NULL, NULL)::graphile_worker.job_spec
      FROM receipts));
    ANALYZE graphile_worker._private_jobs, app_receipts"""


@contextlib.contextmanager
def our_queue(run: Run, delay_ms: int) -> Iterator[Queue]:
    def register(database: Database) -> None:
        database.cluster.write_secret("token", "a-benchmark-token")
        config = {
            "url": provider.url,
            "secret": "token",
            "allow_local_http": True,
            "max_concurrency": CONCURRENCY,
        }
        database.execute("SELECT erasure.add_service('provider', 'scim', %s)", json.dumps(config))
        database.execute("SELECT erasure.register_subject('users', 'sub', 'delete', provider => 'provider')")

    with programs.provider(delay_ms) as provider, run.server.trial(register) as database:
        queue = Queue(run, database, provider, None)
        yield queue
        queue.check()


@contextlib.contextmanager
def peer_queue(run: Run, delay_ms: int) -> Iterator[Queue]:
    with (
        programs.provider(delay_ms) as provider,
        run.server.trial(extension=False) as database,
        programs.graphile_worker(database, provider.url) as worker,
    ):
        queue = Queue(run, database, provider, worker.pid)
        yield queue
        queue.check()


def throughput(run: Run) -> Iterator[Result]:
    queues: dict[str, Callable[[Run, int], contextlib.AbstractContextManager[Queue]]] = {
        OURS: our_queue,
        "graphile-worker": peer_queue,
    }
    count = run.size.of(30_000)
    samples: dict[str, list[Sample]] = {label: [] for label in queues}
    for label in run.turns(list(queues), rounds=2):
        with queues[label](run, 0) as queue:
            queue.drain(count // 3)  # opens the connections, and lets Node compile
            samples[label].append(queue.drain(count))
    ours, peer = measurements = [Measurement.of(label, values, "jobs/s") for label, values in samples.items()]
    note = f"{count:,} jobs, {CONCURRENCY} at a time"
    yield Result(
        "Identity jobs against an instant provider", ours.value / peer.value, speedup(2), measurements, note
    )


def slow_provider(run: Run) -> Iterator[Result]:
    with our_queue(run, SLOW_PROVIDER_MS) as queue:
        database = queue.database
        waits = []
        for number in range(max(run.size.of(40), 3)):
            erase = "SELECT erasure.erase_subject(%s, %s) ->> 'operationId'"
            operation = database.value(erase, f"user_{number}", f"{KEY}-user-{number}")
            start = time.perf_counter()
            status = database.value("SELECT erasure.wait_for(%s) ->> 'status'", operation)
            waits.append(Sample((time.perf_counter() - start) * 1000))
            assert status == "completed"
        queue.done = len(waits)
        rate = Measurement.of(OURS, [queue.drain(run.size.of(3200))], "jobs/s")

        idle = max(5 * min(run.size.factor, 1), 0.5)
        workers = database.column(WORKERS)
        assert workers, "no process of the extension is running"
        before = {pid: cpu_seconds(pid) for pid in workers}
        time.sleep(idle)
        used = sum(max(cpu_seconds(pid) - seconds, 0) for pid, seconds in before.items())

    wait = Measurement.of(OURS, waits, "ms")
    title = f"From commit to completed, beyond the provider's {SLOW_PROVIDER_MS} ms"
    note = f"the slowest of {len(waits)} was {max(wait.samples) - SLOW_PROVIDER_MS:.1f} ms"
    yield Result(title, wait.value - SLOW_PROVIDER_MS, at_most(10, "ms"), [wait], note)
    possible = CONCURRENCY * 1000 / SLOW_PROVIDER_MS
    title = f"Identity jobs against a {SLOW_PROVIDER_MS} ms provider"
    yield Result(title, 100 * rate.value / possible, at_least(90, f"% of {possible:.0f} a second"), [rate])
    yield Result("CPU of the idle launcher and worker", 100 * used / idle, at_most(0.1, "% of a core"))


def memory(run: Run) -> Iterator[Result]:
    waves = 20
    with our_queue(run, 0) as queue:
        seen = []
        for _ in range(waves):
            queue.drain(run.size.of(1_000_000) // waves)
            seen.append({pid: private_memory(pid) for pid in queue.database.column(WORKERS)})
    worker = max(seen[-1], key=seen[-1].get)
    assert worker in seen[1], "the worker was replaced, which would hide a leak"
    early, late = seen[1][worker] / 1e6, seen[-1][worker] / 1e6
    title = f"The worker's memory after {queue.done:,} jobs"
    note = f"{early:.1f} MB, then {late:.1f} MB"
    yield Result(title, late / early, at_most(1.1, "× that after a tenth"), note=note)


CASES = [
    Case("jobs", tiny_tracker, throughput),
    Case("jobs-slow-provider", tiny_tracker, slow_provider),
    Case("jobs-memory", tiny_tracker, memory),
]
