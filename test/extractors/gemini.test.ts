import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { audit, listCalls } from '../../src/index.js';
import { auditFiles, codesOf, filesOf, fixture } from '../support/fixtures.js';
import { jsonl, scratch } from '../support/scratch.js';

const at = (second: number) => new Date(Date.UTC(2027, 0, 4, 12, 0, second)).toISOString();
const header = (more = {}) => ({ sessionId: 's', projectHash: 'h', startTime: at(10), ...more });
const prompt = (id: string, second = 11, text = 'Hello.') => ({
  id,
  timestamp: at(second),
  type: 'user',
  content: [{ text }],
});
const TOKENS = { input: 100, output: 7, cached: 0, thoughts: 3, tool: 0, total: 110 };
const reply = (id: string, second = 12, more = {}) => ({
  id,
  timestamp: at(second),
  type: 'gemini',
  content: '',
  model: 'pro',
  tokens: TOKENS,
  ...more,
});
const sums = (calls: number) => ({
  totalRequests: calls,
  totalErrors: 0,
  tokens: {
    prompt: 100 * calls,
    candidates: 7 * calls,
    cached: 0,
    thoughts: 3 * calls,
    tool: 0,
    total: 110 * calls,
  },
});
const result = (calls: number, model = 'pro') => ({
  session_id: 's',
  stats: {
    models: {
      [model]: { api: sums(calls), tokens: sums(calls).tokens, roles: { main: sums(calls) } },
    },
  },
});
const event = (name: string, session: string, more = {}) => ({
  resource: {
    _rawAttributes: [
      ['process.pid', 7],
      ['service.name', 'gemini-cli'],
      ['session.id', 's'],
    ],
  },
  attributes: {
    'session.id': session,
    'event.name': `gemini_cli.${name}`,
    'event.timestamp': at(12),
    ...more,
  },
});
const call = (session: string, input = 100) => [
  event('api_request', session),
  event('api_response', session, {
    model: 'pro',
    input_token_count: input,
    output_token_count: 7,
    thoughts_token_count: 3,
  }),
];
const [OPEN, CLOSE] = [event('config', 's'), event('plan.approval_mode_duration', 's')];
const TURN = [header(), prompt('p1'), reply('r1')];

async function outcomeOf(...files: unknown[][]) {
  const report = await auditFiles(
    Object.fromEntries(files.map((it, index) => [`${index}.jsonl`, jsonl(it)])),
  );
  return [report.totals.observed.total_tokens, ...codesOf(report)];
}
const LOG_ONLY = 'gemini_side_calls_unlogged';
const UNPROVED = 'gemini_attempts_unlogged';

test('an imported conversation was billed to its source', async () => {
  const imported = [
    reply('old', 2, { toolCalls: [{ name: 'web_fetch', status: 'success' }] }),
    { id: 'import-1', timestamp: at(10), type: 'info', content: '' },
  ];
  expect(await outcomeOf([header(), ...imported, prompt('p1'), reply('r1')])).toEqual([
    110,
    LOG_ONLY,
  ]);
});

test.each([
  ['a resume', { $set: { sessionId: 's' } }],
  ['a rewind', { $rewindTo: 'p2' }],
  ['a repeated header', header()],
])('a prompt that had no answer before %s is a loss', async (_, boundary) => {
  const log = [...TURN, prompt('p2'), boundary, prompt('p3'), reply('r3')];
  expect(await outcomeOf(log)).toEqual([220, LOG_ONLY, 'run_unfinished']);
});

test('copies in $set.messages add nothing, but show a compression', async () => {
  const copies = { $set: { messages: [prompt('x', 13, '<state_snapshot>'), reply('copy')] } };
  expect(await outcomeOf([...TURN, copies])).toEqual([110, LOG_ONLY, 'side_call_lost']);
});

test('a total that is not the sum of its parts is a loss', async () => {
  const log = [header(), reply('r1', 12, { tokens: { ...TOKENS, total: 150 } })];
  expect(await outcomeOf(log)).toEqual([110, 'counts_unreliable', LOG_ONLY]);
});

test('a result adds a discarded reply, but cannot vouch for a resumed session', async () => {
  expect(await outcomeOf(TURN, [result(2)])).toEqual([220]);
  const resumed = [...TURN, { $set: { sessionId: 's' } }, prompt('p2'), reply('r2')];
  expect(await outcomeOf(resumed, [result(3)])).toEqual([330, UNPROVED]);
  expect(await outcomeOf(resumed, [result(1)])).toEqual([220, LOG_ONLY]);
});

test('a call takes the model that answered', async () => {
  const { totals } = await auditFiles({
    'a.jsonl': jsonl(TURN),
    'b.json': jsonl([result(2, 'pro-002')]),
  });
  expect(totals.models).toMatchObject([{ model: 'pro-002', total_tokens: 220, requests: 2 }]);
});

test('a result can follow warnings', async () => {
  const printed = `YOLO mode is enabled.\n${JSON.stringify(result(1), undefined, 2)}`;
  expect(
    (await auditFiles({ 'a.jsonl': jsonl(TURN), 'b.json': printed })).totals.total_tokens,
  ).toBe(110);
});

test('telemetry is exact only if it closed, answered each request and has each logged reply', async () => {
  const whole = [OPEN, ...call('s'), CLOSE];
  expect(await outcomeOf(whole, TURN)).toEqual([110]);
  expect(await outcomeOf([OPEN, ...call('s')])).toEqual([110, UNPROVED]);
  expect(await outcomeOf([OPEN, ...call('s'), OPEN, ...call('s', 200), CLOSE])).toEqual([
    320,
    UNPROVED,
  ]);
  expect(await outcomeOf(whole.toSpliced(3, 0, event('api_request', 's')))).toEqual([
    110,
    'run_unfinished',
  ]);
  expect(await outcomeOf(whole, [...TURN, reply('r2')])).toEqual([110, 'file_out_of_date']);
});

test.each([
  [429, []],
  [500, ['attempt_lost']],
  [undefined, ['attempt_lost']],
])('an error with status %s gives %j', async (status_code, codes) => {
  const failed = [event('api_request', 's'), event('api_error', 's', { status_code })];
  expect(await outcomeOf([OPEN, ...failed, ...call('s'), CLOSE])).toEqual([110, ...codes]);
});

test('a fallback goes on with its run, and /clear starts another', async () => {
  const events = [
    OPEN,
    ...call('s'),
    event('flash_fallback', 't'),
    ...call('t', 200),
    ...call('u', 400),
    CLOSE,
  ];
  const { runs } = await auditFiles({ 'telemetry.log': jsonl(events) });
  expect(runs.map((run) => run.model_usage.total_tokens)).toEqual([320, 410]);
});

test('calls have their subagent, purpose and tools', async () => {
  const { calls } = await listCalls({ paths: [fixture('gemini/subagent-log-and-telemetry')] });
  expect(
    [...calls].map(({ subagent, purpose, tools }) => [
      subagent ?? null,
      purpose,
      tools?.join() ?? '',
    ]),
  ).toEqual([
    [null, 'conversation', 'invoke_agent'],
    ['generalist', 'conversation', 'read_file'],
    ['generalist', 'conversation', 'complete_task'],
    [null, 'conversation', ''],
  ]);
});

test('the default folder is read, and a named log brings its subagents', async () => {
  const logs = Object.entries(filesOf('gemini/subagent-log-and-telemetry')).map(
    ([path, bytes]) => [`.gemini/${path}`, bytes] as const,
  );
  const home = scratch(Object.fromEntries(logs));
  vi.stubEnv('HOME', home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const named = logs
    .filter(([path]) => path.endsWith('.jsonl'))
    .map(([path]) => [join(home, path)]);
  for (const paths of [[], ...named]) {
    const report = await audit({ paths });
    expect([report.totals.observed.total_tokens, ...codesOf(report)]).toEqual([72_926, LOG_ONLY]);
  }
});

test('a meter log does not make good a search from before it began', async () => {
  const files = filesOf('attempt-log/gemini-with-trace');
  const later = String(files['meter.jsonl']).replaceAll('2027-01-04T', '2027-01-05T');
  expect(codesOf(await auditFiles({ ...files, 'meter.jsonl': later }))).toContain('side_call_lost');
});

test('a resumed run ends as its last process did, whatever the files are called', async () => {
  const stream = (second: number, status: string) =>
    jsonl([
      { type: 'init', timestamp: at(second), session_id: 's' },
      { type: 'result', timestamp: at(second + 1), status, stats: { cached: 0, input_tokens: 0 } },
    ]);
  const { runs } = await auditFiles({
    'a.jsonl': stream(20, 'success'),
    'b.jsonl': stream(10, 'error'),
  });
  expect(runs).toMatchObject([{ outcome: 'succeeded' }]);
});

test('a result after a fallback is never added to a part of its own log', async () => {
  const files = filesOf('gemini/fallback-log-and-result');
  const log = Object.keys(files).find((name) => name.endsWith('.jsonl'))!;
  const lines = String(files[log]).trimEnd().split('\n');
  const billed = 63_052;
  for (let kept = 1; kept <= lines.length; kept++) {
    const cut = { ...files, [log]: `${lines.slice(0, kept).join('\n')}\n` };
    const { totals } = await auditFiles(cut, { assume: ['all'] });
    const least = totals.total_tokens ?? totals.range!.total_tokens!.at_least;
    expect(least, `${kept} lines`).toBeLessThanOrEqual(billed);
    expect([billed, null], `${kept} lines`).toContain(totals.total_tokens);
  }
});
