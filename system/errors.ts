/**
 * Errors are sorted by what helps. Anything not listed here is taken to be transient (a network fault, a dead
 * engine) and is retried. Every message is a sentence that names the cause and, where one exists, the fix.
 */

/** Trying again cannot help. The run fails at once and can be resumed after the fix. */
export class NonRetryableError extends Error {
  override name = 'NonRetryableError';
}

/** The user's file, flag, model or machine is not fit for the job. Commands exit with code 2. */
export class InputError extends NonRetryableError {
  override name = 'InputError';
}

/** A download that this machine cannot make, though another might: no network, or no token for a gated model. */
export class UnavailableError extends InputError {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system or SQLite error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error ? String(error.code) : undefined;
}

/** SQLite reports an exceeded quota, and a `-shm` file that cannot grow, as faults of input and output. */
export function isDiskFull(error: unknown): boolean {
  return /^(ENOSPC|EDQUOT|EFBIG|SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMOPEN|SHMSIZE))$/.test(codeOf(error) ?? '');
}
