"""Every reason for a verdict and every fault, with its PLC code and its remedy.

PLC programs and stored records hold these codes and names. New ones may be added, but none may change.
"""

from enum import IntEnum


class Reason(IntEnum):
    """The reason for a verdict. Codes under 100 describe the part. Codes from 100 on are faults of the station."""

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
    DEFECT = 1, "A defect broke one of the recipe's rules", "Look at the record. It names the rule and the defect"
    DOUBT = 2, "A score is too close to the limit for a clear verdict", "Have a person look at the part"
    NO_RULE = (
        3,
        "The recipe has no rule for this class of defect in this place",
        "Add a rule if such a defect may be reworked or tolerated there",
    )
    TOO_MANY_DEFECTS = (
        4,
        "A region has over 100 defects, or one that is too large to measure",
        "Look for dust on the part or the lens",
    )
    REWORK_LIMIT = 5, "The part with this ID has been sent to rework too often", "Scrap the part"
    ANOMALY = (
        6,
        "The anomaly model found something that good parts do not have",
        "Have a person look at the part. If it has a defect, label that defect",
    )
    MASTER = 7, "The part was fed as a master part, so it is always rejected", "Put the master part back in its box"
    CAPTURED = (
        8,
        "The part's images were stored for teaching, and it was not inspected",
        "Feed the part again when its recipe is running",
    )
    APPEARANCE = (
        9,
        "The part does not look like the good parts",
        "Look at the place that is shown. If the part is good, mark its verdict as wrong",
    )
    OUT_OF_TOLERANCE = (
        10,
        "A measurement is outside its tolerance",
        "Look at the record. It names the measurement and its limit",
    )
    NO_READ = 11, "The code on the part could not be read", "Look at the code. If it is clear, check the light"
    WRONG_CODE = (
        12,
        "The code on the part has the wrong text",
        "Look at the record. It has the text, and what was expected",
    )
    EMPTY_NEST = 13, "A nest of the tray is empty", "Check how the tray is loaded"
    WRONG_PART = (
        14,
        "The object in this position is not the part, or it does not lie as it should",
        "Look at the picture. The part may be of another product, upside down or tilted",
    )

    DARK = 100, "The picture is too dark", "Check the light, its cable and the lens cap"
    SATURATED = (
        101,
        "The picture is overexposed",
        "Shorten the exposure or dim the light. Shield the part from daylight",
    )
    BLURRED = 102, "The picture is not sharp", "Clean and focus the lens. If the part moves, shorten the exposure"
    EMPTY = 103, "The picture shows nothing, or only noise", "Check that the part is in view when the trigger comes"
    TORN = 104, "Some rows or areas of the picture are blank", "Check the camera's cable"
    NO_PART = (
        105,
        "No part or groove of the right size is in view",
        "Check how the parts are fed, and check the size limits in the recipe",
    )
    PART_CUT_OFF = (
        106,
        "The part touches the edge of the frame",
        "Move the trigger sensor or the camera, so that the whole part is in view",
    )
    EXTRA_PART = 107, "More than one part is in view", "Leave more space between the parts, and remove any debris"
    FRAME_MISMATCH = (
        108,
        "The size of the frame does not fit the recipe",
        "Check the camera's image size and the regions in the recipe",
    )
    UNREADABLE = 109, "The image file cannot be read", "Replace the file"

    GRAB_FAILED = (
        120,
        "The camera delivered an incomplete frame",
        "Check the camera's cable, the packet size and the bandwidth",
    )
    FRAME_MISSING = (
        121,
        "The camera delivered no frame for the trigger",
        "Check the trigger wire. If the parts come very fast, slow the line down",
    )
    CAMERA_LOST = (
        122,
        "A camera is unplugged, is used by another program, or does not answer",
        "Check its cable and power",
    )
    CAMERA_SETTING = (
        123,
        "A camera does not accept one of its settings",
        "Correct that value in the recipe or in the station file",
    )
    SHOT_TOO_LATE = (
        124,
        "A frame was taken too long after the trigger",
        "Slow the line down. If the parts stand still at the camera, raise span_ms",
    )
    LINES_LOST = 125, "Some rows of a line scan are missing", "Slow the belt down, or shorten the exposure"
    BELT_STOPPED = 126, "The line scan stopped in the middle of a part", "Check the belt and the encoder"
    PART_TOO_LONG = (
        127,
        "The part-present signal lasted longer than a line scan may",
        "Check the sensor, and leave more space between the parts",
    )
    CAMERA_FROZEN = (
        128,
        "The camera repeated an earlier frame",
        "Switch the camera off and on again, and check its cable",
    )
    PART_NOT_MOVED = 129, "The part did not turn or move between its views", "Check the drive and the gripper"
    LIGHT_LOST = 130, "A light controller does not answer", "Check its cable and power"
    LIGHT_SETTING = (
        131,
        "A light controller did not accept a setting, or did not keep it",
        "Check that the recipe's settings are within the light's rating",
    )

    MODEL_FAILED = 140, "The model failed or gave a value that is not a number", "Run the command station check"
    INTERNAL_ERROR = (
        141,
        "An error occurred in the station's own software",
        "Report the error, with the traceback from the log",
    )
    HUNG = (
        142,
        "A camera, a light controller or the inspection is stuck",
        "The line restarts by itself. Report the fault if it happens again",
    )
    CLOCK_STEP = (
        143,
        "The PC's time of day jumped, or the PC was suspended",
        "Do nothing. The fault clears by itself after 1 s",
    )
    DEADLINE = (
        150,
        "The verdict was not ready in time",
        "Slow the line down. If the PLC can wait longer, raise deadline_ms",
    )
    OVERLOAD = 151, "Parts arrive faster than the station can inspect them", "Slow the line down"
    NOT_READY = (
        152,
        "A trigger or a command came while the station was not ready",
        "Trigger only while ready is 1. Send commands only while the station is armed",
    )
    RUN_ENDED = 153, "The run ended before the part had a verdict", "Feed the part again"
    COUNT_IN_DOUBT = (
        154,
        "The camera and the PLC have counted different numbers of triggers",
        "Check the trigger wire and the debounce time",
    )
    LINK_LOST = 155, "The link to the PLC is down", "Check the cable and the PLC's address"
    PLC_REFUSED = (
        156,
        "The PLC did not use the verdict, and rejected the part",
        "Look up the refusal code that the record shows",
    )
    STORE_FAILED = (
        160,
        "The records cannot be written",
        "Free some space on the data disk. If the disk is broken, replace it",
    )
    STORE_STALLED = (
        161,
        "The data disk does not answer",
        "Check the disk, and check whether another program is keeping it busy",
    )
    RECORDS_DAMAGED = 162, "The records file is damaged", "Stop the station and run station repair"
    LEDGER_DAMAGED = 163, "The audit database is damaged or missing", "Stop the station and run station repair"
    STORE_LOCKED = 164, "Another program has locked a database", "Close the program that has the file open for writing"
    DISK_FULL = (
        165,
        "The data disk has no room for more records",
        "Free some space on the data disk, or set a size limit for the records",
    )
    REJECTS_IN_A_ROW = 170, "Too many parts in a row were rejected", "Find the cause, then send the reset command"
    REJECT_RATE = 171, "Too many of the last parts were rejected", "Find the cause, then send the reset command"
    DRIFT = (
        172,
        "The brightness, sharpness or position has drifted to its limit",
        "Check the light, the lens and the fixture. Then reset the line",
    )
    CAPTURE_ENDED = 173, "The capture has ended", "Remove the captured parts from the line. Then reset the line"
    RECIPE_DIFFERS = (
        174,
        "The records were repaired, restored or lost, or the recipe version that ran is gone",
        "Read the fault's detail and check the recipe. Then run the master check, or reset the line",
    )
    HELD = 180, "The line is held for maintenance or calibration", "Resume the line when the work is done"
    UNRELEASED = (
        181,
        "The recipe has not been released with images from this station",
        "Have an engineer release the recipe",
    )
    WRONG_CALIBRATION = 182, "The calibration is missing, or belongs to another camera", "Calibrate this camera"
    MASTERS_DUE = 183, "A master check is due", "Run the master check"
    MASTERS_FAILED = (
        184,
        "A master part did not get its expected verdict",
        "Hold back the parts since the last good check. Find the cause, then run the master check again",
    )
