import type { RunStanding } from '../analysis/blame.js';
import type { CheckResult } from '../analysis/check.js';
import { fieldList, findingLine, runLine } from './blame-words.js';
import { checkHeadline, LIMIT_WORDS, limitLine, nextStep } from './check-view.js';
import { markup } from './escape.js';
import { caveatsOf } from './words.js';

interface TestCase {
  classname: string;
  name: string;
  failure?: { type: string; message: string; lines: string[] };
}

/** A test for each run and each limit. */
export function* checkJunit(result: CheckResult): Iterable<string> {
  const cases = [
    ...sumCases(result),
    ...result.failed_runs.map((run) => failedRun(run, result)),
    ...result.passed_runs.map(({ id, harness }): TestCase => ({ classname: harness, name: id })),
  ];
  const failures = cases.filter(({ failure }) => failure).length;
  const suite = attributes({
    name: 'fabric-usage check',
    tests: cases.length,
    failures,
    errors: 0,
  });
  yield `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites ${suite}>\n  <testsuite ${suite}>\n`;
  for (const testCase of cases) yield `    ${element(testCase)}\n`;
  const summary = [checkHeadline(result), ...result.limits.map(limitLine), ...caveatsOf(result)];
  yield `    <system-out>${text([...summary, nextStep(result)])}</system-out>\n`;
  yield '  </testsuite>\n</testsuites>\n';
}

function sumCases({ limits, unknown, failed_runs: failed, gaps }: CheckResult): TestCase[] {
  const cases = limits.map((limit): TestCase => {
    const failure = { type: limit.status, message: limitLine(limit), lines: [limitLine(limit)] };
    const name = LIMIT_WORDS[limit.field].option;
    return { classname: 'sum', name, ...(limit.status !== 'within' && { failure }) };
  });
  if (unknown.length === 0 || failed.length > 0) return cases;
  // Every run is known and their sum is not, as when they were priced on different lists.
  const message = `${fieldList(unknown)} unknown`;
  const failure = {
    type: 'unknown',
    message,
    lines: gaps.flatMap((it) => [it.summary, it.remedy]),
  };
  return [...cases, { classname: 'sum', name: '--require', failure }];
}

function failedRun(run: RunStanding, { gaps }: CheckResult): TestCase {
  const lines = gaps.flatMap(({ code, summary, remedy }) => {
    const places = run.findings.filter((finding) => finding.code === code).map(findingLine);
    return places.length > 0 ? [...places, `  ${summary}`, `  Next: ${remedy}`] : [];
  });
  const type = run.findings[0]?.code ?? 'unknown';
  return { classname: run.harness, name: run.id, failure: { type, message: runLine(run), lines } };
}

function element({ classname, name, failure }: TestCase): string {
  const start = `<testcase ${attributes({ classname, name })}`;
  if (!failure) return `${start}/>`;
  const { lines, ...named } = failure;
  return `${start}><failure ${attributes(named)}>${text(lines)}</failure></testcase>`;
}

function attributes(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([name, value]) => `${name}="${markup(String(value))}"`)
    .join(' ');
}

function text(lines: readonly string[]): string {
  return lines.filter(Boolean).map(markup).join('\n');
}
