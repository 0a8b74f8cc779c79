/** 408 and 499 are timeouts. A gateway answers with them while its upstream may still be working. */
const TIMEOUTS: readonly unknown[] = [408, 499];
/** How Azure OpenAI's content filter names itself in an error's code, inner code and message. */
const CONTENT_FILTER = /content_filter|ResponsibleAIPolicyViolation|content management policy/i;

/**
 * Whether the provider turned a request away without billing it. Any other failed request is a
 * lost attempt. `error` is the error's code, message or body, where the trace has one.
 */
export function isRefusal(status: number | undefined, error?: string): boolean {
  if (status === undefined || status < 400 || status >= 500) return false;
  return !isBilledRejection(status, error);
}

/** The answers that look like refusals, and are not free. */
export function isBilledRejection(status: number | undefined, error: string | undefined): boolean {
  return TIMEOUTS.includes(status) || ((status ?? 400) === 400 && isContentFilter(error));
}

/** Azure bills a prompt that its filter rejects, although it answers with a 400 and no usage. */
export function isContentFilter(error: string | undefined): boolean {
  return error !== undefined && CONTENT_FILTER.test(error);
}
