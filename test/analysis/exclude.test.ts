import { expect, test } from 'vitest';
import { compare } from '../../src/index.js';
import { caveatsOf } from '../../src/render/source-words.js';
import { auditFiles } from '../support/fixtures.js';
import { reportOf, run } from '../support/reports.js';

const TASK = 'smart-intersection-traffic-controller';
const trial = (id: string, task: string, tokens: number) =>
  JSON.stringify(reportOf([run(tokens, { id, labels: { task } })]));
const LONG = {
  'smart-intersection-traffic-contr__58P2NCY/r.json': trial(
    'smart-intersection-traffic-contr__58P2NCY',
    TASK,
    900,
  ),
};
const SHORT = { 'hvac__ZRADdPv/r.json': trial('hvac__ZRADdPv', 'hvac', 100) };

test.each([TASK, `${TASK}__*`, '*-controller'])(
  '%s names a task whose folder is cut short',
  async (pattern) => {
    const report = await auditFiles({ ...LONG, ...SHORT }, { exclude: [pattern] });
    expect(report.totals.total_tokens).toBe(100);
    expect(report.excluded).toEqual([{ pattern, paths: [], files: 0, tasks: [TASK], runs: 1 }]);
  },
);

test('each pattern is reported once for all arms, also if it matches nothing', async () => {
  const exclude = [TASK, '*.log', 'typo'];
  const result = compare([
    { name: 'a', report: await auditFiles({ ...LONG, ...SHORT }, { exclude }) },
    { name: 'b', report: await auditFiles({ ...SHORT, 'a.log': '', 'b.log': '' }, { exclude }) },
  ]);
  expect(caveatsOf(result)).toEqual([
    `--exclude ${TASK} left out 1 run.`,
    '--exclude *.log left out 2 files.',
    '--exclude typo matched nothing.',
  ]);
});

test('leaving out every run is refused as that', async () => {
  await expect(auditFiles(SHORT, { exclude: ['hvac'] })).rejects.toThrow('--exclude leaves out');
});
