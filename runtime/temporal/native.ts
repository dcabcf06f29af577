/** Temporal's native core, set up before its first use. */
import { DefaultLogger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';

export { NativeConnection } from '@temporalio/worker';

// Failures reach the user as events and sentences. Signals are the commands' business.
Runtime.install({
  logger: new DefaultLogger('WARN', ({ level, message, meta }) => {
    if (process.env.COHORT_DEBUG) console.error(level, message, meta);
  }),
  telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: 'WARN' }), forward: {} } },
  shutdownSignals: [],
});
