import { describe, expect, test } from 'vitest';
import { listCalls } from '../../src/index.js';
import {
  auditRecords,
  genAi,
  llm,
  relayRun,
  resultOf,
  span,
  spans,
  step,
  trajectory,
} from '../support/exports.js';
import { auditFixture, codesOf, filesOf, fixture } from '../support/fixtures.js';
import { anthropic, chat, oci } from '../support/responses.js';
import { answer, session, TOTAL, usageFile, user } from './hermes-records.js';

const events = relayRun(llm('a', chat()));
const withResponses = (...bodies: object[]) =>
  bodies.map((llm_response) => step(1, 1, { extra: { llm_response } }));

test('one run in every export is one run, and the events decide', async () => {
  const { runs } = await auditFixture('atof/five-codecs-both');
  expect(runs).toMatchObject([{ harness: 'atof', state: 'exact', files: { length: 3 } }]);
});

test('embedded events decide over steps, and steps over spans', async () => {
  const steps = trajectory('root', [step(100, 10)]);
  const embedded = trajectory('root', [], { extra: { observed_events: events } });
  expect(await resultOf({ 'a.json': steps, 'b.json': embedded })).toBe(1200);
  expect(await resultOf({ 'a.json': steps, 'b.jsonl': spans(span('a', genAi(1, 1))) })).toBe(110);
});

test('a call that four formats repeat under unrelated run ids counts once', async () => {
  const files = {
    'events.jsonl': events,
    'steps.json': trajectory('other', withResponses(chat())),
    'spans.jsonl': spans(
      span('a', genAi(1000, 200, { 'gen_ai.response.id': 'chatcmpl-1' }), { traceId: 'f00' }),
    ),
    'log.jsonl': [chat()],
  };
  const { runs } = await auditRecords(files, {});
  expect(runs).toMatchObject([{ state: 'exact', model_usage: { total_tokens: 1200 } }]);
});

test('a log keeps the calls that no other format has', async () => {
  expect(await resultOf({ 'events.jsonl': events, 'log.jsonl': [chat(), anthropic()] })).toBe(2400);
});

test('a call with no id is matched by its counts within runs that share another', async () => {
  const both = relayRun(llm('a', chat()), llm('b', oci()));
  expect(await resultOf({ 'events.jsonl': both, 'log.jsonl': [chat(), oci()] })).toBe(2400);
});

test('calls that could be part of unnamed usage are never just added', async () => {
  const steps = trajectory('s', [...withResponses(chat()), step(5000, 500)]);
  expect(await resultOf({ 'a.json': steps, 'log.jsonl': [chat(), anthropic()] })).toEqual([
    'calls_may_overlap',
  ]);
});

test('runs in two formats with the same sums and no ids to tell them apart are not added', async () => {
  const unnamed = (output: number) => trajectory('s', [step(1000, output)]);
  expect(await resultOf({ 'events.jsonl': events, 'a.json': unnamed(200) })).toEqual([
    'calls_may_overlap',
  ]);
  expect(await resultOf({ 'events.jsonl': events, 'a.json': unnamed(201) })).toBe(2401);
});

test("a gateway's log of a Claude Code session adds nothing to it", async () => {
  const [name, bytes] = Object.entries(filesOf('harbor/two-agents')).find(([path]) =>
    /count-lines.*projects/.test(path),
  )!;
  const records = String(bytes)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const log = records.filter((it) => it.type === 'assistant').map((it) => it.message);
  const { runs } = await auditRecords({ [name]: records, 'log.jsonl': log }, {});
  expect(runs).toMatchObject([{ harness: 'claude-code', state: 'exact', files: { length: 2 } }]);
});

describe('runs that share no id', () => {
  const DAY = 86_400_000;
  const at = (millis: number) => ({ during: [millis * 1000, millis * 1000] as [number, number] });
  const codesUnder = async (files: Parameters<typeof auditRecords>[0]) =>
    codesOf(await auditRecords(files));

  test('a Hermes session could hold any call that Relay saw while it ran', async () => {
    const hermes = [session({ messages: [user(), answer({ timestamp: 1010 })] })];
    const beside = (millis: number) =>
      resultOf({
        'sessions.jsonl': hermes,
        'events.jsonl': relayRun(llm('a', chat(), at(millis))),
      });
    expect(await beside(1_005_000)).toEqual(['calls_may_overlap']);
    expect(await beside(1_011_000)).toBe(TOTAL + 1200);
  });

  test("a usage file has no time, but Relay's root is named after its session", async () => {
    const named = (name: string) => events.with(0, { ...events[0], name });
    const beside = (name: string) =>
      resultOf({ 'usage.json': usageFile(), 'events.jsonl': named(name) });
    expect(await beside('hermes-session-a')).toEqual(['file_out_of_date']);
    expect(await beside('hermes-session-b')).toBe(TOTAL + 1200);
  });

  test('a call with no time is matched by its size alone', async () => {
    const steps = trajectory('s', [step(1000, 200), step(7, 1)]);
    expect(await resultOf({ 'events.jsonl': events, 'a.json': steps })).toEqual([
      'calls_may_overlap',
    ]);
  });

  test("two exact runs are not added if one's call has the size and time of the other's", async () => {
    const name = 'deepagents/py-anthropic-summary';
    const alone = await auditFixture(name);
    const calls = [...(await listCalls({ paths: [fixture(name)] })).calls];
    const call = calls.find((it) => !it.response_id)!;
    const usage = { prompt_tokens: call.input_tokens, completion_tokens: call.output_tokens };
    const beside = (delay: number) => ({
      ...Object.fromEntries(Object.entries(filesOf(name)).map(([path, it]) => [path, String(it)])),
      'relay.jsonl': relayRun(llm('a', { id: 'x', usage }, at(Date.parse(call.time!) + delay))),
    });
    expect(alone.runs).toMatchObject([{ state: 'exact' }]);
    expect(await codesUnder(beside(30_000))).toEqual(['calls_may_overlap']);
    expect(await codesUnder(beside(DAY))).toEqual([]);
  });
});
