import type { ZodError } from 'zod';

/** One line on the first fault in a document, such as `entries[0].rates: ...`. */
export function firstIssue({ issues: [issue] }: ZodError): string {
  const steps = (issue?.path ?? []).map((key) =>
    typeof key === 'number' ? `[${key}]` : `.${String(key)}`,
  );
  const message = issue?.message.replace(/^Invalid (?:input|option): /, '');
  return [steps.join('').replace(/^\./, ''), message].filter(Boolean).join(': ');
}
