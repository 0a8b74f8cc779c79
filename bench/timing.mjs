import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const WORK = process.env.BENCH_DIR ?? join(tmpdir(), 'fabric-usage-bench');
const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 7);
const HOME = join(WORK, 'home');
mkdirSync(HOME, { recursive: true });

export const node = (...args) => ({ program: process.execPath, args });
export const cli = (...args) => node(join(import.meta.dirname, '../bin/fabric-usage.js'), ...args);

/** Runs a whole process in a clean environment: an extra CA setting alone slows Node's start. */
export function run({ program, args, env }, stdout = 'pipe') {
  const result = spawnSync(program, args, {
    env: { HOME, ...env },
    stdio: ['ignore', stdout, 'pipe'],
    encoding: 'utf8',
    maxBuffer: 2 ** 30,
  });
  if (result.status !== 0) throw new Error(`${args.join(' ')}: ${result.error ?? result.stderr}`);
  return result;
}

/** The median seconds of each command. They run in turns, after one round that warms the cache. */
export function timeInTurns(commands, rounds = ROUNDS) {
  const times = commands.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    commands.forEach((command, index) => {
      const start = performance.now();
      run(command, 'ignore');
      if (round > 0) times[index].push((performance.now() - start) / 1000);
    });
  }
  return times.map((all) => all.sort((a, b) => a - b)[Math.floor(all.length / 2)]);
}

export function peakMib({ program, args }) {
  const report = 'process.on("exit", () => console.error(process.resourceUsage().maxRSS))';
  const { stderr } = run(
    { program, args: ['--import', `data:text/javascript,${report}`, ...args] },
    'ignore',
  );
  return Number(stderr.trim().split('\n').at(-1)) / 1024;
}
