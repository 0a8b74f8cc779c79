/** The result of `check` for CI systems: GitHub Actions' workflow commands, and JUnit XML. */
import type { RunStanding } from '../analysis/blame.js';
import type { CheckResult } from '../analysis/check.js';
import {
  checkHeadline,
  limitLine,
  nextSteps,
  optionOf,
  skippedTitle,
  summaryLines,
} from './check-view.js';
import { fieldList, findingLine, runLine } from './decision-words.js';
import { markup, printable } from './escape.js';
import { firstNames, gapTag, present } from './words.js';

/** GitHub shows ten errors for a step, and the verdict is one. */
const MAX_RUNS = 9;
const MAX_SKIPPED = 20;
const TITLE = 'fabric-usage check';

export function* checkAnnotations(result: CheckResult): Iterable<string> {
  const { passed, gaps, failed_runs: failed } = result;
  const causes = gaps.map((gap) => `${gap.code} (${gapTag(gap)}): ${gap.summary} ${gap.remedy}`);
  yield command(passed ? 'notice' : 'error', { title: TITLE }, summaryOf(result, causes));
  for (const run of failed.slice(0, MAX_RUNS)) yield runAnnotation(run, result);
}

function summaryOf(result: CheckResult, causes: readonly string[] = []): string[] {
  const names = firstNames(result.skipped, MAX_SKIPPED);
  const skipped = names && `${skippedTitle(result)}: ${names}`;
  return present(checkHeadline(result), summaryLines(result), skipped, causes, nextSteps(result));
}

function runAnnotation(run: RunStanding, { gaps }: CheckResult): string {
  const [first] = run.findings;
  const gap = gaps.find(({ code }) => code === first?.code);
  const place = first && { file: first.file, line: String(first.line), title: first.code };
  const why = gap && `${gap.summary} ${gap.remedy}`;
  return command('error', place ?? {}, present(runLine(run), why, run.findings.map(findingLine)));
}

function command(level: string, properties: Record<string, string>, lines: string[]): string {
  const named = Object.entries(properties).map(
    ([name, value]) => `${name}=${printable(value).replace(/[%:,]/g, encodeURIComponent)}`,
  );
  const message = lines.map(printable).join('\n');
  return `::${level} ${named.join(',')}::${message.replace(/[%\n]/g, encodeURIComponent)}\n`;
}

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
  const suite = attributes({ name: TITLE, tests: cases.length, failures, errors: 0 });
  yield `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites ${suite}>\n  <testsuite ${suite}>\n`;
  for (const testCase of cases) yield `    ${element(testCase)}\n`;
  yield `    <system-out>${text(summaryOf(result))}</system-out>\n`;
  yield '  </testsuite>\n</testsuites>\n';
}

function sumCases(result: CheckResult): TestCase[] {
  const { limits, tolerated, failed_runs: failed, gaps } = result;
  const unknown = result.unknown.filter((field) => !tolerated.includes(field));
  const cases = limits.map((limit): TestCase => {
    const failure = { type: limit.status, message: limitLine(limit), lines: [limitLine(limit)] };
    const name = optionOf(limit);
    return { classname: 'sum', name, ...(limit.status !== 'within' && { failure }) };
  });
  if (unknown.length === 0 || failed.length > 0) return cases;
  // Every run is known and their sum is not, as when they were priced on different lists.
  const lines = gaps.flatMap((it) => [it.summary, it.remedy]);
  const failure = { type: 'unknown', message: `${fieldList(unknown)} unknown`, lines };
  return [...cases, { classname: 'sum', name: '--require', failure }];
}

function failedRun(run: RunStanding, { gaps }: CheckResult): TestCase {
  const lines = gaps.flatMap(({ code, summary, remedy }) => {
    const places = run.findings.filter((finding) => finding.code === code).map(findingLine);
    return places.length > 0 ? [...places, `  ${summary}`, `  Next: ${remedy}`] : [];
  });
  const type = run.over ? 'over' : (run.findings[0]?.code ?? 'unknown');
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
