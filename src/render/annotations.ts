/** GitHub Actions' workflow commands. */
import type { RunStanding } from '../analysis/blame.js';
import type { CheckResult } from '../analysis/check.js';
import { findingLine, runLine } from './blame-words.js';
import { checkHeadline, limitLine, nextStep } from './check-view.js';
import { printable } from './escape.js';
import { caveatsOf, gapTag } from './words.js';

/** GitHub shows ten errors for a step, and the verdict is one. */
const MAX_RUNS = 9;

export function* checkAnnotations(result: CheckResult): Iterable<string> {
  const { passed, limits, gaps, failed_runs: failed } = result;
  yield command(passed ? 'notice' : 'error', { title: 'fabric-usage check' }, [
    checkHeadline(result),
    ...limits.map(limitLine),
    ...caveatsOf(result),
    ...gaps.map((gap) => `${gap.code} (${gapTag(gap)}): ${gap.summary} ${gap.remedy}`),
    nextStep(result),
  ]);
  for (const run of failed.slice(0, MAX_RUNS)) yield runAnnotation(run, result);
}

function runAnnotation(run: RunStanding, { gaps }: CheckResult): string {
  const [first] = run.findings;
  const gap = gaps.find(({ code }) => code === first?.code);
  const place = first && { file: first.file, line: String(first.line), title: first.code };
  return command('error', place ?? {}, [
    runLine(run),
    gap && `${gap.summary} ${gap.remedy}`,
    ...run.findings.map(findingLine),
  ]);
}

function command(
  level: 'error' | 'notice',
  properties: Record<string, string>,
  lines: readonly (string | undefined)[],
): string {
  const named = Object.entries(properties).map(
    ([name, value]) => `${name}=${printable(value).replace(/[%:,]/g, encodeURIComponent)}`,
  );
  const message = lines.flatMap((line) => (line ? printable(line) : [])).join('\n');
  return `::${level} ${named.join(',')}::${message.replace(/[%\n]/g, encodeURIComponent)}\n`;
}
