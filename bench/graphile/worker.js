// The peer of the extension's worker: one HTTP DELETE and one receipt update a job, with graphile-worker's
// batching on. Usage: node worker.js PROVIDER_URL, with the database in PGHOST and the like.
import { Logger, run } from "graphile-worker";
import { Pool } from "undici";

const concurrency = 32;
const provider = new Pool(process.argv[2], { connections: concurrency });

async function deleteAccount({ subject, receipt }, helpers) {
  const { statusCode, body } = await provider.request({
    method: "DELETE",
    path: `/Users/${encodeURIComponent(subject)}`,
    headers: { authorization: "Bearer a-benchmark-token" },
  });
  await body.dump();
  if (statusCode !== 204) throw new Error(`the provider answered ${statusCode}`);
  await helpers.query({
    name: "complete",
    text: `UPDATE app_receipts SET body = '{"status": "completed"}' WHERE id = $1`,
    values: [receipt],
  });
}

await run({
  taskList: { deleteAccount },
  parsedCronItems: [],
  noHandleSignals: true,
  logger: new Logger(() => (level, message) => level === "error" && console.error(message)),
  preset: {
    worker: {
      concurrentJobs: concurrency,
      maxPoolSize: concurrency + 2,
      localQueue: { size: 500 },
      completeJobBatchDelay: 10,
      failJobBatchDelay: 10,
    },
  },
});
console.log("ready");
