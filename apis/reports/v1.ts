/**
 * What one scan found in one container image.
 * @group reports.example.com
 * @version v1
 * @shortName scan
 * @selectablefield .spec.image
 * @printcolumn name=Image jsonPath=.spec.image
 * @printcolumn name=Scanner jsonPath=.spec.scanner
 * @printcolumn name=Age jsonPath=.metadata.creationTimestamp
 */
export interface ScanReport {
  spec: ScanReportSpec;
}

/** The scan and its results. */
export interface ScanReportSpec {
  /**
   * The image that was scanned.
   * @minLength 1
   * @maxLength 512
   * @immutable
   */
  image: string;
  /**
   * The program that scanned it.
   * @minLength 1
   * @maxLength 128
   */
  scanner: string;
  /**
   * What is wrong with it.
   * @maxItems 50000
   * @default []
   */
  findings?: Finding[];
}

/** One weakness in one package. */
export interface Finding {
  /**
   * The advisory, such as a CVE number.
   * @minLength 1
   * @maxLength 128
   */
  id: string;
  /** @default "Unknown" */
  severity?: "Critical" | "High" | "Medium" | "Low" | "Unknown";
  /** @maxLength 256 */
  package: string;
  /**
   * The first version of the package without it.
   * @maxLength 128
   */
  fixedIn?: string;
  /** @maxLength 8192 */
  description?: string;
}
