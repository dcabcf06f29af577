/** How to reach Temporal: an outside cluster through its usual settings, or else a workspace's own server. */
import { loadClientConnectConfig } from '@temporalio/envconfig';
import type { NativeConnection, NativeConnectionOptions } from '@temporalio/worker';
import { InputError } from '../../system/errors.js';

export interface Endpoint {
  options: NativeConnectionOptions;
  namespace: string;
}

export interface Link {
  connection: NativeConnection;
  namespace: string;
  address: string;
  /** False once a local server has died. A cluster is always expected back. */
  isAlive(): boolean;
}

/** Null unless `TEMPORAL_ADDRESS` or `TEMPORAL_PROFILE` names a cluster. */
export function clusterEndpoint(): Endpoint | null {
  if (!process.env.TEMPORAL_ADDRESS && !process.env.TEMPORAL_PROFILE) return null;
  const { connectionOptions, namespace = 'default' } = loadClientConnectConfig();
  return { options: connectionOptions, namespace };
}

export function localEndpoint(address: string): Endpoint {
  return { options: { address }, namespace: 'default' };
}

export async function connectTo({ options, namespace }: Endpoint): Promise<Link> {
  const { NativeConnection } = await import('./native.js');
  try {
    const connection = await NativeConnection.connect(options);
    return { connection, namespace, address: options.address ?? '', isAlive: () => true };
  } catch {
    throw new InputError(
      `Temporal cannot be reached at ${options.address}. Check that it is up, and that TEMPORAL_ADDRESS, ` +
        'TEMPORAL_API_KEY and the TEMPORAL_TLS settings are right.',
    );
  }
}
