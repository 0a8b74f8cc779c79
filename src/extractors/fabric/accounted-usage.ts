/** Results that come with usage accounting. This module brings in zod, so it is loaded on demand. */
import type { z } from 'zod';
import type { Place } from '../../accounting/gaps.js';
import { toReduction, type Account } from './account.js';
import { convertEvidence } from './evidence.js';
import { fabricGaps } from './gaps.js';
import type { RunUsage } from './legacy-usage.js';
import { reconcile } from './reconcile.js';
import { whyRejected } from './rejections.js';
import { savedAccount, whyRefused } from './saved-usage.js';
import { accountingSchema, countsSchema, savedUsageSchema } from './schemas.js';
import type { StatedUsage } from './sighting.js';

class InvalidUsage extends Error {}

export function accountedUsage(stated: StatedUsage, place: Place): RunUsage {
  try {
    return validUsage(stated, place);
  } catch (error) {
    if (!(error instanceof InvalidUsage)) throw error;
    const gap = fabricGaps.at('model_usage_invalid', place, { detail: error.message });
    return { entries: [], gaps: [gap] };
  }
}

function validUsage(stated: StatedUsage, place: Place): RunUsage {
  let account = stated.accounting === undefined ? undefined : derivedAccount(stated);
  let estimate: number | null | undefined;
  if (stated.modelUsage !== undefined) {
    const saved = parse(savedUsageSchema, stated.modelUsage, 'model_usage');
    refuse(whyRefused(saved));
    account = savedAccount(saved, account);
    estimate = saved.cost.estimated.amount_nano_usd;
  }
  if (stated.markedInvalid || !account) throw new InvalidUsage('Fabric rejected the evidence');
  return {
    entries: [],
    gaps: [],
    reduced: [toReduction(account, place)],
    ...(estimate != null && { harnessEstimates: { USD: estimate / 1e9 } }),
  };
}

function derivedAccount({ counts, accounting }: StatedUsage): Account {
  const evidence = convertEvidence(
    parse(countsSchema, counts, 'usage'),
    parse(accountingSchema, accounting, 'usage_accounting'),
  );
  refuse(whyRejected(evidence));
  return reconcile(evidence);
}

function parse<Parsed>(schema: z.ZodType<Parsed>, value: unknown, name: string): Parsed {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const path = [name, ...(result.error.issues[0]?.path ?? [])].join('.');
  throw new InvalidUsage(`${path} does not fit its schema`);
}

function refuse(why: string | undefined): void {
  if (why !== undefined) throw new InvalidUsage(why);
}
