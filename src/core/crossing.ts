/** What a composite op needs to take a tensor to another device. */
import * as z from 'zod';
import { DEVICE_ADVICE, isDeviceName, type DeviceName } from '../device/open.js';
import type { Tensor } from './tensor.js';

/** The schema of an attribute that names a device. */
export const deviceAttr: z.ZodType<DeviceName, DeviceName> = z
  .custom<DeviceName>(isDeviceName, { error: DEVICE_ADVICE })
  .meta({ type: 'DeviceName' });

/** A copy of a tensor on a device, in the same layout. Its gradient flows back. */
export function copyToDevice(tensor: Tensor, device: DeviceName): Tensor {
  return tensor.copyTo(tensor.home.on(device));
}
