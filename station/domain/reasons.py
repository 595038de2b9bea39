"""Every reason for a verdict and every fault, with its PLC code and its remedy.

PLC programs and stored records hold these codes and names: add to them, never change them.
"""

from enum import IntEnum


class Reason(IntEnum):
    """Codes under 100 describe the part. From 100 on, the station could not vouch for it."""

    meaning: str
    remedy: str

    def __new__(cls, code: int, meaning: str = "", remedy: str = "") -> "Reason":
        member = int.__new__(cls, code)
        member._value_, member.meaning, member.remedy = code, meaning, remedy
        return member

    @property
    def is_fault(self) -> bool:
        return self >= 100

    @property
    def slug(self) -> str:
        return self.name.lower()

    OK = 0, "Nothing is wrong", ""
    DEFECT = 1, "A defect broke one of the recipe's rules", "The record names the rule and the defect"
    DOUBT = 2, "A score lies in the band of doubt", "Have a person look at the part"
    NO_RULE = 3, "No rule covers a defect's class in that place", "Add a rule if it may be reworked or tolerated there"
    TOO_MANY_DEFECTS = 4, "A region has over 100 defects, or a vast tangle", "Look for dust on the part or the lens"
    REWORK_LIMIT = 5, "This part ID went to rework too often", "Scrap the part"
    ANOMALY = 6, "The anomaly model saw something unlike a good part", "Have a person look; label it if it is a defect"
    MASTER = 7, "The part was fed as a master, and is never freed", "Put the master back in its box"
    CAPTURED = 8, "The part's pictures were stored, not judged", "Feed it again once its recipe runs"
    APPEARANCE = (
        9,
        "The part does not look like the good parts",
        "Look at the marked place; mark the part if it is good",
    )
    OUT_OF_TOLERANCE = 10, "A measurement is outside its tolerance", "The record names the measurement and its limit"

    DARK = 100, "The picture is too dark", "Check the light, its cable and the lens cap"
    SATURATED = 101, "The picture is washed out", "Lower the exposure or the light; shield it from daylight"
    BLURRED = 102, "The picture is not sharp", "Clean and focus the lens; shorten the exposure"
    EMPTY = 103, "The picture shows nothing, or only noise", "Check that the part is in view at the trigger"
    TORN = 104, "Rows of the picture are blank", "Check the camera's cable"
    NO_PART = 105, "No part or groove of the right size is in view", "Check the feed and the recipe's size limits"
    PART_CUT_OFF = 106, "The part touches the frame's edge", "Adjust the trigger's position or the camera's"
    EXTRA_PART = 107, "More than one part is in view", "Space the parts out; clear debris"
    FRAME_MISMATCH = 108, "The frame's size does not fit the recipe", "Check the camera's size and the recipe's regions"
    UNREADABLE = 109, "The image file cannot be read", "Replace the file"

    GRAB_FAILED = 120, "The camera delivered an incomplete frame", "Check the cable, packet size and bandwidth"
    FRAME_MISSING = 121, "No frame came for the trigger", "Check the trigger's wire; slow the line"
    CAMERA_LOST = 122, "A camera is unplugged, in use or not answering", "Check its cable and power"
    CAMERA_SETTING = 123, "A camera refuses a setting", "Correct that value in the recipe or the station file"
    SHOT_TOO_LATE = 124, "A shot fell outside the recipe's time span", "Slow the line, or raise span_ms if parts wait"
    LINES_LOST = 125, "Lines of a line scan are missing", "Slow the belt or shorten the exposure"
    BELT_STOPPED = 126, "Lines stopped in the middle of a part", "Check the belt and the encoder"
    PART_TOO_LONG = 127, "The part-present signal outlasted the line limit", "Check the sensor; space the parts out"
    CAMERA_FROZEN = 128, "The camera repeated an earlier frame", "Switch the camera off and on; check its cable"
    PART_NOT_MOVED = 129, "The part did not turn or move as the recipe needs", "Check the drive and the gripper"
    LIGHT_LOST = 130, "A light controller does not answer", "Check its cable and power"
    LIGHT_SETTING = 131, "A light controller refused or changed a setting", "Check the recipe and the light's rating"

    MODEL_FAILED = 140, "The model failed or gave a value that is not a number", "Run station check"
    INTERNAL_ERROR = 141, "The station met an error of its own", "Report the traceback in the log"
    HUNG = 142, "Grabbing or inspection is stuck", "None: the line restarts itself. Report it if it recurs"
    CLOCK_STEP = 143, "The PC's time of day jumped, or the PC was suspended", "None: it clears after 1 s"
    DEADLINE = 150, "The verdict was not ready in time", "Slow the line, or raise deadline_ms if the PLC can wait"
    OVERLOAD = 151, "Parts arrive faster than they are inspected", "Slow the line"
    NOT_READY = 152, "The trigger came while the station was not ready", "Trigger only while ready is 1"
    RUN_ENDED = 153, "The run ended with the part in flight", "Feed the part again"
    COUNT_IN_DOUBT = 154, "Camera and PLC disagree on the trigger count", "Check the trigger's wire and debounce"
    LINK_LOST = 155, "The link to the PLC is down", "Check the cable and the PLC's address"
    PLC_REFUSED = 156, "The PLC refused the verdict, and rejected the part", "Look up the refusal code in the record"
    STORE_FAILED = 160, "Records cannot be written", "Free space on the data disk, or replace it"
    STORE_STALLED = 161, "The data disk does not answer", "Check the disk and what else is using it"
    RECORDS_DAMAGED = 162, "The records file is damaged", "Stop the station and run station repair"
    LEDGER_DAMAGED = 163, "The ledger is damaged or missing", "Stop the station and run station repair"
    STORE_LOCKED = 164, "Another program has locked a database", "Close the program that has the file open for writing"
    DISK_FULL = 165, "The data disk has no room for more records", "Free space on the data disk, or set a size limit"
    REJECTS_IN_A_ROW = 170, "Too many rejects in a row", "Find the cause, then send the reset command"
    REJECT_RATE = 171, "Too many rejects among the last parts", "Find the cause, then send the reset command"
    DRIFT = 172, "Brightness, sharpness or position reached its limit", "Check light, lens and fixture, then reset"
    CAPTURE_ENDED = 173, "The capture has ended", "Clear the captured parts from the line, then reset"
    RECIPE_DIFFERS = 174, "The recipe that ran, or the records, were lost", "Check the recipe and the line, then reset"
    HELD = 180, "Maintenance holds the line, or is calibrating it", "Resume the line when the work is done"
    UNRELEASED = 181, "The recipe is not released on this station's images", "Have an engineer release it"
    WRONG_CALIBRATION = 182, "The calibration is missing, or another camera's", "Calibrate this camera"
    MASTERS_DUE = 183, "The master parts are due to be checked", "Run the master check"
    MASTERS_FAILED = 184, "A master part did not get its verdict", "Hold recent parts, find the cause, check again"
