// Measures what the meter adds to the time until a streamed reply's first byte.
// usage: node bench/meter.mjs [REQUESTS]     (after `npm run build`)
//
// This process is the provider. The client runs behind the real command, and takes turns between
// the provider's own address and the meter's, so that both see the same load on the machine.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const SELF = fileURLToPath(import.meta.url);
const BIN = join(SELF, '../../bin/fabric-usage.js');
const WARM_UP = 50;
const REQUEST_KIB = [4, 256];

const [requests = '500', providerUrl] = process.argv.slice(2);
await (providerUrl ? runClient() : runProvider());

async function runProvider() {
  const event = (data) => `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`;
  const usage = { input_tokens: 900, cache_read_input_tokens: 0, cache_creation_input_tokens: 0 };
  const first = event({ type: 'message_start', message: { model: 'bench', usage } });
  const rest =
    event({ type: 'content_block_delta', delta: { type: 'text_delta', text: 'word ' } }).repeat(
      20,
    ) +
    event({
      type: 'message_delta',
      delta: { stop_reason: 'end_turn' },
      usage: { output_tokens: 20 },
    });
  const server = createServer((incoming, response) => {
    incoming.resume().on('end', () => {
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(first);
      setTimeout(() => response.end(rest), 2);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const url = `http://127.0.0.1:${server.address().port}`;
  const folder = mkdtempSync(join(tmpdir(), 'fabric-usage-bench-'));
  const client = [process.execPath, SELF, requests, url];
  const meter = spawn(process.execPath, [BIN, 'meter', '--out', 'run.jsonl', '--', ...client], {
    cwd: folder,
    env: { ANTHROPIC_BASE_URL: url, OPENAI_BASE_URL: url },
    stdio: 'inherit',
  });
  [process.exitCode] = await once(meter, 'exit');
  rmSync(folder, { recursive: true });
  server.close();
}

async function runClient() {
  await firstByteMs(providerUrl, '{}');
  const cold = (await firstByteMs(process.env.ANTHROPIC_BASE_URL, '{}')).toFixed(0);
  console.log(`First byte in ms, over ${requests} requests each way after ${WARM_UP} to warm up`);
  row('request', 'path', 'median', 'p95');
  for (const kib of REQUEST_KIB) {
    const body = Buffer.from(JSON.stringify({ stream: true, text: 'x'.repeat(kib * 1024) }));
    const direct = [];
    const metered = [];
    for (let turn = 0; turn < WARM_UP + Number(requests); turn++) {
      direct.push(await firstByteMs(providerUrl, body));
      metered.push(await firstByteMs(process.env.ANTHROPIC_BASE_URL, body));
    }
    const [without, through] = [direct, metered].map((times) => quantiles(times.slice(WARM_UP)));
    const added = through.map((ms, index) => ms - without[index]);
    for (const [path, figures] of Object.entries({ direct: without, meter: through, added })) {
      row(`${kib} KiB`, path, ...figures.map((ms) => ms.toFixed(2)));
    }
  }
  console.log(`The meter's very first request took ${cold} ms.`);
}

async function firstByteMs(base, body) {
  const start = performance.now();
  const outgoing = request(`${base}/v1/messages`, { method: 'POST' }).end(body);
  const [response] = await once(outgoing, 'response');
  const ended = once(response, 'end');
  await once(response, 'data');
  const elapsed = performance.now() - start;
  await ended;
  return elapsed;
}

function quantiles(times) {
  const sorted = times.toSorted((a, b) => a - b);
  return [0.5, 0.95].map((share) => sorted[Math.ceil(share * sorted.length) - 1]);
}

function row(...cells) {
  console.log(cells.map((cell) => cell.padStart(9)).join(''));
}
