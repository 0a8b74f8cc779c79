import { expect, test } from 'vitest';
import { audit, listCalls, type Report } from '../../src/index.js';
import { callsOtlp } from '../../src/render/otlp.js';
import { auditFixture, cases, FIELDS, filesOf, fixture } from '../support/fixtures.js';
import { joinLines, linesOf } from '../support/mutations.js';
import { scratch } from '../support/scratch.js';

const exportOf = async (name: string) =>
  [...callsOtlp(await listCalls({ paths: [fixture(name)] }))].join('');

async function spansOf(name: string) {
  const [{ scopeSpans }] = JSON.parse((await exportOf(name)).split('\n')[0]!).resourceSpans;
  return scopeSpans[0].spans.map((span: any) => ({
    ...span,
    ...Object.fromEntries(span.attributes.map((it: any) => [it.key, Object.values(it.value)[0]])),
  }));
}

test.each(cases)('$name: the export has the same counts, and adds nothing', async ({ name }) => {
  const original = await auditFixture(name);
  const spans = scratch({ 'spans.jsonl': await exportOf(name) });
  const alone = await audit({ paths: [spans], assume: ['all'] });
  const seen = ({ totals }: Report) => FIELDS.map((field) => totals.observed[field] ?? 0);
  expect(seen(alone)).toEqual(seen(original));
  // Vouching for the spans never mends a run that had lost something.
  const broken = ({ runs }: Report) =>
    runs.filter((it) => it.state === 'incomplete').map((it) => it.id);
  expect(broken(alone)).toEqual(expect.arrayContaining(broken(original)));
  expect((await audit({ paths: [fixture(name), spans] })).totals).toEqual(original.totals);
});

test('two exports of a session that grew between them count it once', async () => {
  const name = 'claude-code/fork-log';
  const halves = Object.entries(filesOf(name)).map(([path, bytes]) => {
    const lines = linesOf(bytes);
    return [path, joinLines(lines.slice(0, lines.length * 0.8))];
  });
  const calls = await listCalls({ paths: [scratch(Object.fromEntries(halves))] });
  const spans = scratch({ 'spans.jsonl': [...callsOtlp(calls), await exportOf(name)].join('') });
  const { totals } = await audit({ paths: [spans] });
  const { billed } = cases.find((it) => it.name === name)!.truth;
  expect(totals.observed.total_tokens).toBe(billed!.total_tokens);
});

test("the root has the run's state, and no counts", async () => {
  const [root] = await spansOf('claude-code/sigkill-stream');
  expect(root).toMatchObject({ 'fabric_usage.run.state': 'incomplete' });
  expect(Object.keys(root).filter((key) => /token/.test(key))).toEqual([]);
  expect(root.parentSpanId).toBeUndefined();
});

test('a count that is unknown is absent', async () => {
  const spans = await spansOf('codex/subagents-stream');
  const sum = spans.find((span: any) => span['fabric_usage.kind'] === 'remainder');
  expect(sum).toHaveProperty(['gen_ai.usage.input_tokens']);
  const calls = (await spansOf('deepagents/js-both')).concat(
    await spansOf('claude-code/plain-log'),
  );
  expect(calls.filter((span: any) => span['gen_ai.usage.output_tokens'] === '0')).toEqual([]);
  const streamed = (await spansOf('claude-code/turns-stream')).filter(
    (span: any) => span['fabric_usage.output_in_remainder'],
  );
  expect(streamed.length).toBeGreaterThan(0);
  expect(
    streamed
      .flatMap(Object.keys)
      .filter((key: string) => /output_tokens|completion|total$/.test(key) && !/cost/.test(key)),
  ).toEqual([]);
});

test("a subagent's calls lie under a span of its own", async () => {
  const spans = await spansOf('claude-code/subagents-log');
  const subagents = spans.filter((it: any) => it['gen_ai.agent.name'] && it.parentSpanId);
  expect(subagents.length).toBeGreaterThan(0);
  for (const { spanId, parentSpanId } of subagents) {
    expect(parentSpanId).toBe(spans[0].spanId);
    expect(spans.some((it: any) => it.parentSpanId === spanId && it['fabric_usage.kind'])).toBe(
      true,
    );
  }
});
