import { describe, expect, test } from 'vitest';
import { audit } from '../../src/index.js';
import { auditRecords, llm, relayRun, resultOf, step, trajectory } from '../support/exports.js';
import { auditFiles, auditFixture, codesOf, filesOf, fixture } from '../support/fixtures.js';
import { chat } from '../support/responses.js';

const JOB = 'harbor/two-agents';
const JOB_TOKENS = 436_824;

const trial = (more: object = {}) => ({
  trial_name: 'task__a',
  task_name: 'task',
  agent_info: { name: 'agent' },
  agent_result: { n_input_tokens: 0, n_output_tokens: 0 },
  ...more,
});
const ended = (exception_type: string) => trial({ exception_info: { exception_type } });
const steps = trajectory('s', [step(100, 10)]);
const events = relayRun(llm('a', chat()));

describe('a job', () => {
  test('has one labelled run for each trial', async () => {
    const { runs, groups, skipped } = await auditFixture(JOB, { by: 'agent' });
    expect(groups.map(({ key, runs_known }) => [key, runs_known]).sort()).toEqual([
      ['claude-code', 4],
      ['codex', 4],
    ]);
    expect(runs.filter(({ labels }) => labels.reward === 0)).toMatchObject([
      { harness: 'harbor', outcome: 'succeeded', labels: { agent: 'codex', task: 'parse-logs' } },
    ]);
    expect(skipped).toEqual([]);
  });

  test('has a failed trial where the agent gave up, though Harbor saw no exception', async () => {
    const { runs } = await auditFiles({
      'task__a/result.json': JSON.stringify(trial()),
      'task__a/agent/codex.txt':
        '{"type":"thread.started","thread_id":"a"}\n{"type":"turn.failed"}\n',
    });
    expect(runs).toMatchObject([{ harness: 'harbor', outcome: 'failed' }]);
  });

  test('is brought in by its result file', async () => {
    const { totals } = await audit({ paths: [fixture(`${JOB}/result.json`)] });
    expect(totals.total_tokens).toBe(JOB_TOKENS);
  });

  test('counts once beside a copy of itself', async () => {
    const files = Object.entries(filesOf(JOB));
    const twice = ['a', 'b'].flatMap((folder) =>
      files.map(([path, bytes]) => [`${folder}/${path}`, bytes]),
    );
    const { runs, totals } = await auditFiles(Object.fromEntries(twice));
    expect([runs.length, totals.total_tokens]).toEqual([8, JOB_TOKENS]);
  });

  test.each([
    ['without native logs', /sessions/, null, ['atif_scope']],
    ['with only its results', /agent\//, null, ['related_file_missing']],
    ["without Harbor's own files", /(?:result|config)\.json/, JOB_TOKENS, []],
  ])('shows the same calls %s', async (_, leftOut, total_tokens, codes) => {
    const files = Object.entries(filesOf(JOB)).filter(
      ([path]) => !leftOut.test(path.replaceAll('\\', '/')),
    );
    const report = await auditFiles(Object.fromEntries(files));
    expect(report.totals).toMatchObject({ total_tokens, observed: { total_tokens: JOB_TOKENS } });
    expect([report.runs.length, codesOf(report)]).toEqual([8, codes]);
  });

  test('with retries has an unknown sum of known trials', async () => {
    const report = await auditRecords({
      'result.json': { id: 'j', n_total_trials: 1, stats: { n_retries: 1 } },
      't/result.json': trial(),
      't/agent/events.jsonl': events,
    });
    expect(codesOf(report)).toEqual(['records_missing']);
    expect(report.runs.find((run) => run.id === 'task__a')?.model_usage.total_tokens).toBe(1200);
  });
});

describe('a trial', () => {
  test('that left nothing is still a run', async () => {
    const { runs } = await auditRecords({ 't/result.json': ended('EnvironmentStartTimeoutError') });
    expect(runs).toMatchObject([
      {
        state: 'incomplete',
        outcome: 'failed',
        labels: { exception: 'EnvironmentStartTimeoutError' },
        model_usage: { observed: { total_tokens: null } },
      },
    ]);
  });

  test.each([
    ['timed out', { 't/result.json': ended('AgentTimeoutError') }],
    ['was cancelled', { 't/result.json': ended('CancelledError') }],
    ['has no result', { 't/config.json': { trial_name: 'task__a', task: { path: 'tasks/task' } } }],
  ])('that %s is unfinished, unless its logs prove their end', async (_, files) => {
    expect(await resultOf({ ...files, 't/agent/trajectory.json': steps })).toEqual([
      'run_unfinished',
    ]);
    expect(await resultOf({ ...files, 't/agent/events.jsonl': events })).toBe(1200);
  });

  test('whose verifier timed out has lost no call', async () => {
    expect(
      await resultOf({
        't/result.json': ended('VerifierTimeoutError'),
        't/agent/trajectory.json': steps,
      }),
    ).toBe(110);
  });

  test('takes nothing from a trajectory beside its logs, even a torn one', async () => {
    const files = { 't/result.json': trial(), 't/agent/events.jsonl': events };
    expect(await resultOf({ ...files, 't/agent/trajectory.json': steps })).toBe(1200);
    expect(await resultOf({ ...files, 't/agent/trajectory.json': '{\n  "steps": [' })).toBe(1200);
  });

  test('has a loss for an unreadable file only where it could hide calls', async () => {
    const result = { 't/result.json': trial() };
    const native = { ...result, 't/agent/events.jsonl': events };
    expect(await resultOf({ ...native, 't/agent/more.jsonl': '' })).toEqual(['empty_file']);
    expect(await resultOf({ ...native, 't/artifacts/rows.jsonl': [{ row: 1 }] })).toBe(1200);
    expect(
      await resultOf({
        ...result,
        't/agent/trajectory.json': steps,
        't/agent/own.jsonl': [{ row: 1 }],
      }),
    ).toBe(110);
  });

  test("leaves its judge's calls to a run of their own", async () => {
    const { runs } = await auditRecords({
      't/result.json': trial(),
      't/agent/trajectory.json': steps,
      't/verifier/judge.jsonl': [chat()],
    });
    expect(runs.map((run) => run.model_usage.total_tokens).sort()).toEqual([110, 1200]);
  });

  test('of several steps needs a trace of each', async () => {
    const step_results = ['one', 'two'].map((step_name) => ({ step_name, agent_result: {} }));
    const files = {
      't/result.json': trial({ agent_result: null, step_results }),
      't/steps/one/agent/trajectory.json': steps,
    };
    expect(await resultOf(files)).toEqual(['related_file_missing']);
    expect(
      await resultOf({
        ...files,
        't/steps/two/agent/trajectory.json': trajectory('u', [step(200, 20)]),
      }),
    ).toBe(330);
  });

  test("that regrades another does not count the other's calls again", async () => {
    const report = await auditRecords({
      'a/result.json': trial(),
      'a/agent/events.jsonl': events,
      'b/result.json': trial({ trial_name: 'task__b' }),
      'b/agent/events.jsonl': events,
    });
    expect([report.totals.observed.total_tokens, codesOf(report)]).toEqual([
      1200,
      ['calls_may_overlap'],
    ]);
  });
});
