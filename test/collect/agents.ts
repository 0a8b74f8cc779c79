import { join } from 'node:path';
import { ChatAnthropic } from '@langchain/anthropic';
import { BaseLanguageModel } from '@langchain/core/language_models/base';
import { ChatOpenAI } from '@langchain/openai';
import { expect, vi } from 'vitest';
import { collectUsage, watchFetch, type Callbacks } from '../../src/collect/deepagents/index.js';
import { audit } from '../../src/index.js';
import { codesOf } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';

// A streaming ChatOpenAI would otherwise download a tokenizer, for an estimate that nothing reads.
vi.spyOn(BaseLanguageModel.prototype, 'getNumTokens').mockResolvedValue(0);

export const CLIENTS = [
  { wire: 'openai', streaming: false },
  { wire: 'openai', streaming: true },
  { wire: 'anthropic', streaming: false },
  { wire: 'anthropic', streaming: true },
] as const;

export const PROMPT = 'A private question.';
export const KEY = 'a-private-key';
export const input = (content = PROMPT) => ({ messages: [{ role: 'user', content }] });

export function modelAt(
  url: string,
  { wire, streaming }: (typeof CLIENTS)[number],
  { watched = true, ...fields }: Record<string, any> = {},
) {
  const client = { baseURL: url, ...(watched && { fetch: watchFetch() }) };
  const common = { model: 'large', apiKey: KEY, streaming, maxRetries: 0, ...fields };
  return wire === 'openai'
    ? new ChatOpenAI({ ...common, configuration: client })
    : new ChatAnthropic({ ...common, maxTokens: 1000, clientOptions: client });
}

/** Collects one invocation, and holds its result to the audit of its log. */
export async function collect(invoke: (callbacks: Callbacks[]) => unknown) {
  const log = join(scratch(), 'run.jsonl');
  const result = await collectUsage(invoke, { log });
  const report = await audit({ paths: [log] });
  expect(result.model_usage).toEqual(report.totals);
  expect(result.outcome).toBe(report.runs[0].outcome);
  return { ...result, log, codes: codesOf(report) };
}
