/** Tells Temporal which errors are worth another attempt. */
import { ApplicationFailure } from '@temporalio/common';
import { DamagedArtifact } from '../artifacts/store.js';
import { codeOf, NonRetryableError, messageOf } from '../system/errors.js';

const FULL_DISK = ['ENOSPC', 'EDQUOT', 'SQLITE_FULL'];

/** `onSetback` hears of the errors that will be tried again. */
export function withSortedErrors<Args extends unknown[], Result>(
  activity: (...args: Args) => Promise<Result>,
  onSetback?: (cause: string) => void,
): (...args: Args) => Promise<Result> {
  return (...args) =>
    activity(...args).catch((error: unknown) => {
      const failure = sorted(error);
      if (willBeRetried(error)) onSetback?.(messageOf(failure));
      throw failure;
    });
}

export function willBeRetried(error: unknown): boolean {
  const failure = sorted(error);
  return !(failure instanceof ApplicationFailure && failure.nonRetryable);
}

function sorted(error: unknown): unknown {
  if (error instanceof DamagedArtifact) {
    return ApplicationFailure.nonRetryable(error.message, error.name, error.address);
  }
  if (error instanceof NonRetryableError) return ApplicationFailure.nonRetryable(error.message, error.name);
  if (FULL_DISK.includes(codeOf(error) ?? '')) {
    return ApplicationFailure.retryable(
      `The disk is full (${messageOf(error)}). Free some space.`,
      'FullDisk',
    );
  }
  return error;
}
