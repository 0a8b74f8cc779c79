import { describe, expect, test } from 'vitest';
import { auditFixture, cases, codesOf, FIELDS } from './support/fixtures.js';

describe.each(cases)('$name', ({ name, truth }) => {
  test(`gives what the traces prove`, async () => {
    const report = await auditFixture(name);
    expect(report.totals).toMatchObject({ ...truth.provable, observed: truth.observed ?? {} });
    expect(codesOf(report)).toEqual(truth.codes);
    for (const model of report.totals.models ?? []) {
      const billed = truth.billed?.models?.[model.model] ?? {};
      const comparable = FIELDS.filter((it) => model[it] !== null && billed[it] != null);
      expect(comparable.map((it) => model[it])).toEqual(comparable.map((it) => billed[it]));
    }
  });
});

test.each(cases.filter(({ truth }) => truth.assuming))(
  '$name, with every blind spot assumed',
  async ({ name, truth }) => {
    const { totals } = await auditFixture(name, { assume: ['all'] });
    expect(totals).toMatchObject({ ...truth.assuming });
  },
);
