/**
 * Writes the manual's example: a quarter of one developer's Claude Code and Codex logs, and two Harbor
 * jobs to compare. It is all made up from a seed, so every run writes the same files.
 *
 *     node scripts/example/write.mjs [FOLDER]
 */
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Random } from '../../bench/trees/random.mjs';
import { claudeLogs, codexLogs } from './logs.mjs';

const MINUTE = 60_000;
const PROJECTS = ['checkout', 'checkout', 'checkout', 'search', 'search', 'mobile', 'infra'];
const TASKS = [
  'fix-flaky-test',
  'add-endpoint',
  'upgrade-orm',
  'parse-logs',
  'port-build',
  'tune-query',
];
const [OPUS, SONNET, HAIKU] = ['claude-opus-5-5', 'claude-sonnet-5-5', 'claude-haiku-4-5-20251001'];

const folder = process.argv[2] ?? 'example';
const random = new Random(7);

function save(subfolder, files) {
  for (const [name, records] of Object.entries(files)) {
    const path = join(folder, subfolder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, records.map((record) => `${JSON.stringify(record)}\n`).join(''));
  }
}

function writeHistory() {
  for (let day = 0; day < 82; day++) {
    const morning = Date.UTC(2026, 9, 1 + day, 8);
    if (new Date(morning).getUTCDay() % 6 === 0) continue;
    for (let sessions = 1 + random.below(day < 40 ? 2 : 4); sessions > 0; sessions--) {
      const session = {
        start: morning + random.below(480) * MINUTE,
        cwd: `/home/dev/${random.pick(PROJECTS)}`,
        calls: Math.min(5 + random.longTailed(22, 0.8), 90),
        isKilled: random.below(25) === 0,
      };
      if (random.below(4) === 0) {
        const model = day < 40 ? 'gpt-5.5' : 'gpt-5.6-sol';
        save('logs/codex', codexLogs(random, { ...session, model }));
        continue;
      }
      const model = random.below(100) < 15 + day ? OPUS : SONNET;
      const subagent = random.below(2) === 0 && { model: HAIKU, isLost: random.below(12) === 0 };
      const titleModel = random.below(2) === 0 && HAIKU;
      save('logs/claude', claudeLogs(random, { ...session, model, subagent, titleModel }));
    }
  }
  // The dearest session: a long day, with breaks that outlast the cache.
  const longDay = { start: Date.UTC(2026, 11, 9, 8, 12), cwd: '/home/dev/checkout', calls: 210 };
  const breaks = { 58: 24, 104: 71, 139: 12, 171: 38 };
  const extras = { model: OPUS, subagent: { model: HAIKU }, titleModel: HAIKU, breaks };
  save('logs/claude', claudeLogs(random, { ...longDay, ...extras }));
}

/** Three trials of each task. `share` scales the calls that a task takes. */
function writeJob(job, share, killedTrial) {
  for (let trial = 0; trial < 3 * TASKS.length; trial++) {
    const task = TASKS[trial % TASKS.length];
    const name = `${task}__${random.hex(7)}`;
    const start = Date.UTC(2026, 11, 14, 1) + trial * 20 * MINUTE;
    const calls = Math.round(share * (18 + 5 * TASKS.indexOf(task))) + random.below(6);
    const isKilled = trial === killedTrial;
    const result = {
      id: random.uuid(),
      trial_name: name,
      task_name: task,
      started_at: new Date(start).toISOString(),
      agent_info: { name: 'claude-code' },
      verifier_result: { rewards: { reward: isKilled || random.below(6) === 0 ? 0 : 1 } },
      exception_info: isKilled ? { exception_type: 'AgentTimeoutError' } : null,
    };
    const logs = claudeLogs(random, { start, cwd: '/app', calls, model: SONNET, isKilled });
    save(`jobs/${job}/${name}`, { 'result.json': [result] });
    save(`jobs/${job}/${name}/agent/sessions`, logs);
  }
}

writeHistory();
writeJob('plain', 1, 10);
writeJob('skills', 0.65);
