import { readFile } from "node:fs/promises";
import { join } from "node:path";
import {
  type BucketLocationConstraint,
  S3,
  type S3ClientConfig,
  type S3ServiceException,
} from "@aws-sdk/client-s3";
import { type RemoteBucket, type Store, StoreError } from "./store.js";

/** Where S3 is, and how to sign in. */
export interface S3Options {
  readonly endpoint: string;
  readonly region: string;
  /** A folder with the files `accessKeyId` and `secretAccessKey`, such as a mounted Secret. */
  readonly credentials: string;
  /** How long a call waits for its answer. */
  readonly timeoutMs: number;
}

/** A store on an S3 server. It connects to nothing but the endpoint. */
export function s3Store(options: S3Options): Store {
  const { endpoint, region } = options;
  const s3 = new S3(clientOptions(options));
  // This one copies Lambda's variables into a header.
  s3.middlewareStack.remove("recursionDetectionMiddleware");
  // S3 refuses its first region by name.
  const location = region !== "us-east-1" && {
    CreateBucketConfiguration: { LocationConstraint: region as BucketLocationConstraint },
  };

  function bucket(Bucket: string, abortSignal: AbortSignal): RemoteBucket {
    const [input, http] = [{ Bucket }, { abortSignal }];
    // The cause is dropped, because a server's error can quote the access key and the signature.
    const call = <T>(action: string, answer: Promise<T>): Promise<T> =>
      answer.catch((error: Error & Partial<S3ServiceException>) => {
        abortSignal.throwIfAborted();
        throw new StoreError(`${action} ${Bucket}`, codeOf(error), error.$metadata?.httpStatusCode);
      });
    return {
      name: Bucket,
      async tags() {
        try {
          const { TagSet = [] } = await call("read the tags of", s3.getBucketTagging(input, http));
          return new Map(TagSet.map(({ Key = "", Value = "" }) => [Key, Value]));
        } catch (error) {
          const code = error instanceof StoreError && error.code;
          if (code === "NoSuchTagSet") return new Map();
          // A bare 404 could come from a proxy that has lost its server.
          if (code === "NoSuchBucket") return undefined;
          throw error;
        }
      },
      async setTags(tags) {
        const Tagging = { TagSet: [...tags].map(([Key, Value]) => ({ Key, Value })) };
        await call("tag", s3.putBucketTagging({ Bucket, Tagging }, http));
      },
      async versioning() {
        return (await call("read the versioning of", s3.getBucketVersioning(input, http))).Status;
      },
      async setVersioning(Status) {
        const request = { Bucket, VersioningConfiguration: { Status } };
        await call("set the versioning of", s3.putBucketVersioning(request, http));
      },
      async isEmpty() {
        // Uploads come first, so that one that finishes between the two calls is seen as an object.
        const open = await call("list", s3.listMultipartUploads({ Bucket, MaxUploads: 1 }, http));
        if (open.IsTruncated !== false || open.Uploads?.length) return false;
        const page = await call("list", s3.listObjectVersions({ Bucket, MaxKeys: 1 }, http));
        return page.IsTruncated === false && !page.Versions?.length && !page.DeleteMarkers?.length;
      },
      async create() {
        await call("create", s3.createBucket({ Bucket, ...location }, http));
      },
      async delete() {
        await call("delete", s3.deleteBucket(input, http));
      },
    };
  }
  return { endpoint, region, bucket };
}

/** S3's code if the server gave one, or else the HTTP status, or else the system's code. */
function codeOf(
  error: NodeJS.ErrnoException & Partial<S3ServiceException> & { Code?: string },
): string {
  const status = error.$metadata?.httpStatusCode;
  return error.Code ?? (status ? `HTTP ${status}` : (error.code ?? error.name));
}

/** Options that leave the SDK nothing to look for. */
export function clientOptions(options: S3Options): S3ClientConfig {
  const { endpoint, region, credentials, timeoutMs } = options;
  const read = async (file: string): Promise<string> =>
    (await readFile(join(credentials, file), "utf8")).trim();
  return {
    endpoint,
    region,
    forcePathStyle: true,
    credentials: async () => ({
      accessKeyId: await read("accessKeyId"),
      secretAccessKey: await read("secretAccessKey"),
      // So the files are read for each call, and a changed Secret needs no restart.
      expiration: new Date(),
    }),
    requestHandler: { requestTimeout: timeoutMs, throwOnRequestTimeout: true },
    // The controller retries, and checks again whose bucket it is before it does.
    maxAttempts: 1,

    // The SDK looks for each of these in AWS_* variables and ~/.aws, unless it is given.
    // A defaults mode of "auto" from there would make it ask the instance metadata service.
    defaultsMode: "standard",
    retryMode: "standard",
    authSchemePreference: ["sigv4"],
    sigv4aSigningRegionSet: [region],
    disableClockSkewCorrection: false,
    disableS3ExpressSessionAuth: true,
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    useArnRegion: false,
    useDualstackEndpoint: false,
    useFipsEndpoint: false,
    userAgentAppId: "bucket-operator",
    defaultUserAgentProvider: () => Promise.resolve([["aws-sdk-js"]]),
  };
}
