(* The PLC's side of Station's interface, version 1. Manual: docs/guides/controls/function-block.md.
   It follows station/sim/plc/function_block.py rule for rule, and tests/plc compares the two.
   No sum overflows, and no condition relies on AND or OR skipping an operand.
   A loop that may run only once is a WHILE loop, because one compiler skips FOR i := 0 TO 0. *)

TYPE StationInWords : ARRAY[0..83] OF WORD; END_TYPE
TYPE StationOutWords : ARRAY[0..29] OF WORD; END_TYPE
TYPE StationSerial : ARRAY[0..39] OF BYTE; END_TYPE
TYPE StationDetailWords : ARRAY[0..119] OF WORD; END_TYPE
TYPE StationPositions : ARRAY[1..16] OF UINT; END_TYPE
TYPE StationValues : ARRAY[1..16] OF DINT; END_TYPE
TYPE StationCodeText : ARRAY[0..99] OF BYTE; END_TYPE

TYPE StationPart :
STRUCT
    partId : UDINT;
    triggeredMs : UDINT;
    runNo : UINT;
    triggerNo : UINT;
    recipeNo : UINT;
    verdict : UINT;     (* 0 until a valid result has come *)
    reason : UINT;
    refusal : INT;
    positionRefusal : INT;  (* set if its position is not certain; becomes its refusal at the gate *)
    isMaster : BOOL;
    useDetails : BOOL;
    exposureClock : UDINT;
    blocksRead : UINT;      (* its valid detail blocks so far, which is also the position of the next one *)
    positionCount : UINT;
    classNo : UINT;
END_STRUCT;
END_TYPE

(* Across the clock's wrap. After a step back of the clock, everything is very old. *)
FUNCTION StationSince : UDINT
VAR_INPUT
    later : UDINT;
    earlier : UDINT;
END_VAR
IF later >= earlier THEN
    StationSince := later - earlier;
ELSE
    StationSince := (UDINT#4294967295 - earlier) + later + 1;
END_IF;
END_FUNCTION

FUNCTION StationNext : UINT
VAR_INPUT
    number : UINT;
END_VAR
IF number = 65535 THEN
    StationNext := 0;
ELSE
    StationNext := number + 1;
END_IF;
END_FUNCTION

(* A run number is never 0, which would disarm the station. *)
FUNCTION StationNextRun : UINT
VAR_INPUT
    number : UINT;
END_VAR
StationNextRun := (number MOD 65535) + 1;
END_FUNCTION

FUNCTION StationCount : UDINT
VAR_INPUT
    total : UDINT;
END_VAR
StationCount := MIN(total, UDINT#4294967294) + 1;
END_FUNCTION

FUNCTION StationJoin : UDINT
VAR_INPUT
    word0 : WORD;
    word1 : WORD;
    lowFirst : BOOL;
END_VAR
IF lowFirst THEN
    StationJoin := WORD_TO_UDINT(word1) * 65536 + WORD_TO_UDINT(word0);
ELSE
    StationJoin := WORD_TO_UDINT(word0) * 65536 + WORD_TO_UDINT(word1);
END_IF;
END_FUNCTION

FUNCTION StationSigned : DINT
VAR_INPUT
    number : UDINT;
END_VAR
IF number <= 2147483647 THEN
    StationSigned := UDINT_TO_DINT(number);
ELSE
    StationSigned := DINT#0 - UDINT_TO_DINT(UDINT#4294967295 - number) - 1;
END_IF;
END_FUNCTION

FUNCTION StationHalf : WORD
VAR_INPUT
    number : UDINT;
    lowHalf : BOOL;
END_VAR
IF lowHalf THEN
    StationHalf := UDINT_TO_WORD(number MOD 65536);
ELSE
    StationHalf := UDINT_TO_WORD(number / 65536);
END_IF;
END_FUNCTION

FUNCTION_BLOCK StationLink
VAR_INPUT
    WindowMs : UDINT;           (* W: at most 40% of the shortest interval between parts *)
    TravelMs : UDINT;           (* from the sensor to the accept gate; at least 2 W *)
    ReworkTravelMs : UDINT;     (* to a rework gate further down; 0 for the same as TravelMs *)
    ClockMs : UDINT;            (* free-running, over all 32 bits *)
    Interrupted : BOOL;         (* first scan after STOP, or the belt is not at speed *)
    PartSensor : BOOL;          (* its rising edge takes the next four inputs *)
    PartId : UDINT;
    Serial : StationSerial;
    ExpectedRecipe : UINT;
    IsMaster : BOOL;
    CommandRequest : BOOL;      (* its rising edge takes the next two inputs *)
    CommandCode : UINT;
    CommandArgument : UINT;
    FromStation : StationInWords;
    UseDetails : BOOL;          (* taken with PartSensor: the part also needs all its detail blocks *)
    DetailSlots : UINT;         (* plc.details.slots in the station file; 0 for 8 *)
    DetailBlock : StationDetailWords;   (* the detail block that was read last *)
END_VAR
VAR_IN_OUT
    RetainedRun : UINT;         (* a retentive variable that nothing else writes *)
END_VAR
VAR_OUTPUT
    ToStation : StationOutWords;
    TriggerPulse : BOOL;
    AcceptGate : BOOL;
    ReworkGate : BOOL;
    Armed : BOOL;
    Ready : BOOL;
    Fault : BOOL;
    BadSettings : BOOL;
    Fresh : BOOL;
    FaultCode : UINT;
    ActiveRecipe : UINT;
    StationState : UINT;        (* 7 while the station waits for master parts *)
    CheckInSeconds : UINT;      (* to the next master check; 65535 without masters *)
    NoticeCode : UINT;          (* 1 the picture drifts, 2 a master check is due soon, 3 the disk is low *)
    CommandOutcome : UINT;
    PartDone : BOOL;
    DonePartId : UDINT;
    DoneVerdict : UINT;
    DoneReason : UINT;
    DoneRefusal : INT;
    RefusedUnarmed : UDINT;
    RefusedNoResult : UDINT;
    RefusedWrongPart : UDINT;
    RefusedWrongRecipe : UDINT;
    RefusedWrongTime : UDINT;
    RefusedMaster : UDINT;
    RefusedTooClose : UDINT;
    RefusedInterrupted : UDINT;
    RefusedQueueFull : UDINT;
    DoneClass : UINT;
    DonePositionCount : UINT;
    DonePositions : StationPositions;   (* 0 none, 1 accept, 2 reject, 3 rework, 4 empty *)
    DetailsWanted : BOOL;
    DetailOffset : UINT;        (* the block to read, counted from the first register of the detail area *)
    NewDetails : BOOL;          (* on for one scan: the outputs below show a valid block *)
    DetailPartId : UDINT;
    DetailPosition : UINT;
    DetailReason : UINT;
    DetailClass : UINT;
    DetailX : DINT;
    DetailY : DINT;
    DetailAngle : DINT;
    DetailValues : StationValues;
    DetailInTolerance : WORD;
    DetailCodeStatus : UINT;
    DetailCodeLength : UINT;
    DetailCode : StationCodeText;
END_VAR
VAR CONSTANT
    INTERFACE_VERSION : UINT := 1;
    WORD_ORDER_MARK : UDINT := 16#12345678;
    EARLY_MS : UDINT := 5;
    ECHO_TIMEOUT_MS : UDINT := 1000;
    MAX_TRAVEL_MS : UDINT := 3600000;
    MISSES_TO_REARM : INT := 3;
    QUEUE_SIZE : INT := 64;     (* the length of the arrays parts and reworks *)
    REPORTS_SIZE : INT := 256;  (* the length of the arrays reports and reportRuns *)
    REPORT_RANGE : UINT := 4096;
    REPORT_RUN : UINT := 15;

    TX_RUN : INT := 0;
    TX_TRIGGER : INT := 1;
    TX_PART_ID : INT := 2;
    TX_CLOCK : INT := 4;
    TX_COMMAND_NUMBER : INT := 6;
    TX_COMMAND : INT := 7;
    TX_ARGUMENT : INT := 8;
    TX_REFUSAL : INT := 9;
    TX_SERIAL : INT := 10;
    SERIAL_WORDS : INT := 20;

    RX_WORD_ORDER : INT := 0;
    RX_VERSION : INT := 2;
    RX_RUN : INT := 3;
    RX_PLC_CLOCK : INT := 4;
    RX_CLOCK : INT := 6;
    RX_HEARTBEAT : INT := 8;
    RX_STATE : INT := 9;
    RX_READY : INT := 10;
    RX_FAULT : INT := 11;
    RX_RECIPE : INT := 12;
    RX_COMMAND_NUMBER : INT := 16;
    RX_OUTCOME : INT := 17;
    RX_CHECK_IN : INT := 18;
    RX_NOTICE : INT := 19;

    RESULTS_OFFSET : INT := 20;
    RESULTS_SHOWN : INT := 8;
    RESULT_SIZE : INT := 8;
    SLOT_TRIGGER : INT := 0;
    SLOT_VERDICT : INT := 1;
    SLOT_PART_ID : INT := 2;
    SLOT_REASON : INT := 4;
    SLOT_RECIPE : INT := 5;
    SLOT_EXPOSURE_CLOCK : INT := 6;

    DETAIL_SIZE : UINT := 120;
    MAX_POSITIONS : INT := 16;
    MAX_VALUES : INT := 16;
    CODE_WORDS : INT := 50;
    DX_RUN : INT := 0;
    DX_TRIGGER : INT := 1;
    DX_PART_ID : INT := 2;
    DX_EXPOSURE_CLOCK : INT := 4;
    DX_POSITION : INT := 6;
    DX_POSITIONS : INT := 7;
    DX_REASON : INT := 9;
    DX_DEFECT_CLASS : INT := 10;
    DX_IN_TOLERANCE : INT := 11;
    DX_CODE_STATUS : INT := 12;
    DX_CODE_LENGTH : INT := 13;
    DX_X : INT := 14;
    DX_Y : INT := 16;
    DX_ANGLE : INT := 18;
    DX_POSITION_VERDICTS : INT := 20;
    DX_VALUES : INT := 36;
    DX_CODE : INT := 68;
    DX_END_CLOCK : INT := 118;

    VERDICT_ACCEPT : UINT := 1;
    VERDICT_REJECT : UINT := 2;
    VERDICT_REWORK : UINT := 3;
    OUTCOME_BUSY : UINT := 1;
    OUTCOME_FAILED : UINT := 3;

    NO_REFUSAL : INT := 0;
    REFUSAL_UNARMED : INT := 1;
    REFUSAL_NO_RESULT : INT := 2;
    REFUSAL_WRONG_PART : INT := 3;
    REFUSAL_WRONG_RECIPE : INT := 4;
    REFUSAL_WRONG_TIME : INT := 5;
    REFUSAL_MASTER : INT := 6;
    REFUSAL_TOO_CLOSE : INT := 7;
    REFUSAL_INTERRUPTED : INT := 8;
    REFUSAL_QUEUE_FULL : INT := 9;
END_VAR
VAR
    started, orderKnown, lowFirst, sensorWas, requestWas : BOOL;
    usedWindow, usedTravel, usedRework : UDINT;
    runNo, triggerNo, commandNo, sentCommand, sentArgument : UINT;
    sentPartId : UDINT;
    sentSerial : ARRAY[0..19] OF WORD;
    misses : INT;
    scannedMs, echoMs, lastEcho, heartbeatMs : UDINT;
    lastHeartbeat : WORD;
    alive : BOOL;
    pulseMs, acceptMs, reworkMs : UDINT;
    (* The stretch of belt behind a part, or behind a pause that may have hidden one. *)
    spacingMs : UDINT;
    spacingRefusal : INT;
    parts : ARRAY[0..63] OF StationPart;
    partsHead, partsCount : INT;
    (* MAX_POSITIONS verdicts for each entry of the array parts. *)
    positionVerdicts : ARRAY[0..1023] OF UINT;
    reworks : ARRAY[0..63] OF StationPart;
    reworksHead, reworksCount : INT;
    refusals : ARRAY[1..9] OF UDINT;
    (* The refusals that the station has yet to take, with their runs. The register holds one at a time. *)
    reports : ARRAY[0..255] OF UINT;
    reportRuns : ARRAY[0..255] OF UINT;
    reportsHead, reportsCount : INT;
    sentReport, reportedRun : UINT;
    reportMs : UDINT;

    (* Scratch: these carry nothing from one scan to the next. *)
    newPart, newSettings, marked, due, ended : BOOL;
    wantedRework, pauseMs, echoed, timerMs, ageMs : UDINT;
    slotVerdict, highChar, lowChar, usedSlots : UINT;
    laterBy : UDINT;
    i, j, k, slotAt : INT;
END_VAR

newPart := PartSensor AND NOT sensorWas;
sensorWas := PartSensor;
PartDone := FALSE;
NewDetails := FALSE;
DetailsWanted := FALSE;

(* ---- Settings. Bad ones count as an interruption, and so does a change, for the parts on their way. *)
wantedRework := SEL(ReworkTravelMs = 0, ReworkTravelMs, TravelMs);
usedSlots := SEL(DetailSlots = 0, DetailSlots, UINT#8);
BadSettings := (WindowMs < 2) OR (WindowMs > TravelMs / 2)
    OR (wantedRework < TravelMs) OR (wantedRework > MAX_TRAVEL_MS) OR ((UINT#8 MOD usedSlots) <> 0);
usedSlots := MIN(usedSlots, UINT#8);
newSettings := FALSE;
IF NOT BadSettings THEN
    newSettings := started AND ((WindowMs <> usedWindow) OR (TravelMs <> usedTravel) OR (wantedRework <> usedRework));
    usedWindow := WindowMs;
    usedTravel := TravelMs;
    usedRework := wantedRework;
END_IF;

IF NOT started THEN
    started := TRUE;
    runNo := StationNextRun(RetainedRun);
    reportedRun := runNo;
    scannedMs := ClockMs;
    echoMs := ClockMs;
    heartbeatMs := ClockMs;
    alive := TRUE;
END_IF;

(* ---- After a pause no part's place is known, and a part may have passed the sensor unseen.
   A part seen W/2 late and a gate shut W/2 late together use up the belt between a gate and the next part. *)
pauseMs := StationSince(ClockMs, scannedMs);
scannedMs := ClockMs;
IF Interrupted OR BadSettings OR newSettings OR (pauseMs > usedWindow / 2) THEN
    i := 0;
    WHILE i < partsCount DO
        parts[(partsHead + i) MOD QUEUE_SIZE].positionRefusal := REFUSAL_INTERRUPTED;
        i := i + 1;
    END_WHILE;
    i := 0;
    WHILE i < reworksCount DO
        refusals[REFUSAL_INTERRUPTED] := StationCount(refusals[REFUSAL_INTERRUPTED]);
        k := (reworksHead + i) MOD QUEUE_SIZE;
        IF reportsCount < REPORTS_SIZE THEN
            j := (reportsHead + reportsCount) MOD REPORTS_SIZE;
            reportRuns[j] := reworks[k].runNo;
            reports[j] := INT_TO_UINT(REFUSAL_INTERRUPTED) * REPORT_RANGE + (reworks[k].triggerNo MOD REPORT_RANGE);
            reportsCount := reportsCount + 1;
        END_IF;
        i := i + 1;
    END_WHILE;
    reworksCount := 0;
    AcceptGate := FALSE;
    ReworkGate := FALSE;
    spacingMs := ClockMs;
    spacingRefusal := REFUSAL_INTERRUPTED;
END_IF;

(* ---- The station's block counts only while it echoes a clock that is at most W old. *)
marked := TRUE;
IF StationJoin(FromStation[RX_WORD_ORDER], FromStation[RX_WORD_ORDER + 1], FALSE) = WORD_ORDER_MARK THEN
    lowFirst := FALSE;
ELSIF StationJoin(FromStation[RX_WORD_ORDER], FromStation[RX_WORD_ORDER + 1], TRUE) = WORD_ORDER_MARK THEN
    lowFirst := TRUE;
ELSE
    marked := FALSE;
END_IF;
orderKnown := orderKnown OR marked;
echoed := StationJoin(FromStation[RX_PLC_CLOCK], FromStation[RX_PLC_CLOCK + 1], lowFirst);
Fresh := marked AND (WORD_TO_UINT(FromStation[RX_VERSION]) = INTERFACE_VERSION)
    AND (StationSince(ClockMs, echoed) <= usedWindow);

FaultCode := 0;
ActiveRecipe := 0;
StationState := 0;
CheckInSeconds := 0;
NoticeCode := 0;
IF Fresh THEN
    FaultCode := WORD_TO_UINT(FromStation[RX_FAULT]);
    ActiveRecipe := WORD_TO_UINT(FromStation[RX_RECIPE]);
    StationState := WORD_TO_UINT(FromStation[RX_STATE]);
    CheckInSeconds := WORD_TO_UINT(FromStation[RX_CHECK_IN]);
    NoticeCode := WORD_TO_UINT(FromStation[RX_NOTICE]);
    IF FromStation[RX_HEARTBEAT] <> lastHeartbeat THEN
        lastHeartbeat := FromStation[RX_HEARTBEAT];
        heartbeatMs := ClockMs;
        alive := TRUE;
    END_IF;
    Armed := WORD_TO_UINT(FromStation[RX_RUN]) = runNo;
    Ready := WORD_TO_UINT(FromStation[RX_READY]) <> 0;
END_IF;

IF Fresh AND Armed THEN
    (* A block that a dead link left behind is no new echo. *)
    IF echoed <> lastEcho THEN
        lastEcho := echoed;
        echoMs := ClockMs;
    END_IF;
    IF (CommandOutcome = OUTCOME_BUSY) AND (WORD_TO_UINT(FromStation[RX_COMMAND_NUMBER]) = commandNo) THEN
        CommandOutcome := WORD_TO_UINT(FromStation[RX_OUTCOME]);
        IF CommandOutcome = 0 THEN
            CommandOutcome := OUTCOME_FAILED;
        END_IF;
    END_IF;

    (* The station has taken a report once it echoes a clock from after it was written.
       The report on a part of another run follows one that names this run. *)
    IF (sentReport <> 0) AND (StationSince(ClockMs, echoed) < StationSince(ClockMs, reportMs)) THEN
        IF sentReport / REPORT_RANGE = REPORT_RUN THEN
            reportedRun := reportRuns[reportsHead];
        ELSE
            reportsHead := (reportsHead + 1) MOD REPORTS_SIZE;
            reportsCount := reportsCount - 1;
        END_IF;
        sentReport := 0;
    END_IF;
    IF (sentReport = 0) AND (reportsCount > 0) THEN
        IF reportRuns[reportsHead] = reportedRun THEN
            sentReport := reports[reportsHead];
        ELSE
            sentReport := REPORT_RUN * REPORT_RANGE + (reportRuns[reportsHead] MOD REPORT_RANGE);
        END_IF;
        reportMs := ClockMs;
    END_IF;

    (* The first result decides: asked again as its block ages, a too early exposure would come to look right. *)
    i := 0;
    WHILE i < partsCount DO
        k := (partsHead + i) MOD QUEUE_SIZE;
        timerMs := StationSince(ClockMs, parts[k].triggeredMs);
        IF (parts[k].refusal = REFUSAL_NO_RESULT) AND (parts[k].runNo = runNo) AND (timerMs < usedTravel) THEN
            FOR j := 0 TO RESULTS_SHOWN - 1 DO
                slotAt := RESULTS_OFFSET + j * RESULT_SIZE;
                slotVerdict := WORD_TO_UINT(FromStation[slotAt + SLOT_VERDICT]);
                IF (slotVerdict >= VERDICT_ACCEPT) AND (slotVerdict <= VERDICT_REWORK)
                    AND (WORD_TO_UINT(FromStation[slotAt + SLOT_TRIGGER]) = parts[k].triggerNo)
                THEN
                    ageMs := StationSince(
                        StationJoin(FromStation[RX_CLOCK], FromStation[RX_CLOCK + 1], lowFirst),
                        StationJoin(FromStation[slotAt + SLOT_EXPOSURE_CLOCK],
                            FromStation[slotAt + SLOT_EXPOSURE_CLOCK + 1], lowFirst));
                    IF StationJoin(FromStation[slotAt + SLOT_PART_ID], FromStation[slotAt + SLOT_PART_ID + 1], lowFirst)
                        <> parts[k].partId
                    THEN
                        parts[k].refusal := REFUSAL_WRONG_PART;
                    ELSIF WORD_TO_UINT(FromStation[slotAt + SLOT_RECIPE]) <> parts[k].recipeNo THEN
                        parts[k].refusal := REFUSAL_WRONG_RECIPE;
                    (* The timer less the age must lie between -EARLY_MS and W; shifted, it needs no sign. *)
                    ELSIF StationSince(timerMs + EARLY_MS, ageMs) > usedWindow + EARLY_MS THEN
                        parts[k].refusal := REFUSAL_WRONG_TIME;
                    ELSE
                        parts[k].verdict := slotVerdict;
                        parts[k].reason := WORD_TO_UINT(FromStation[slotAt + SLOT_REASON]);
                        parts[k].exposureClock := StationJoin(FromStation[slotAt + SLOT_EXPOSURE_CLOCK],
                            FromStation[slotAt + SLOT_EXPOSURE_CLOCK + 1], lowFirst);
                        parts[k].refusal := SEL(parts[k].isMaster, NO_REFUSAL, REFUSAL_MASTER);
                    END_IF;
                    EXIT;
                END_IF;
            END_FOR;
        END_IF;
        i := i + 1;
    END_WHILE;

    (* The detail blocks of the oldest part that has a valid result and still lacks some. One is taken in a scan.
       A part is passed over once a later trigger has taken its slot, so that it cannot hold up the others. *)
    i := 0;
    WHILE (i < partsCount) AND NOT DetailsWanted DO
        k := (partsHead + i) MOD QUEUE_SIZE;
        laterBy := 0;
        IF WORD_TO_UINT(FromStation[RESULTS_OFFSET + SLOT_VERDICT]) <> 0 THEN
            laterBy := (WORD_TO_UDINT(FromStation[RESULTS_OFFSET + SLOT_TRIGGER]) + 65536
                - UINT_TO_UDINT(parts[k].triggerNo)) MOD 65536;
        END_IF;
        IF parts[k].useDetails AND (parts[k].verdict <> 0) AND (parts[k].blocksRead <= parts[k].positionCount)
            AND (parts[k].runNo = runNo) AND (StationSince(ClockMs, parts[k].triggeredMs) < usedTravel)
            AND ((laterBy < UINT_TO_UDINT(usedSlots)) OR (laterBy >= 32768))
        THEN
            IF NOT NewDetails
                AND (WORD_TO_UINT(DetailBlock[DX_RUN]) = runNo)
                AND (WORD_TO_UINT(DetailBlock[DX_TRIGGER]) = parts[k].triggerNo)
                AND (StationJoin(DetailBlock[DX_PART_ID], DetailBlock[DX_PART_ID + 1], lowFirst) = parts[k].partId)
                AND (StationJoin(DetailBlock[DX_EXPOSURE_CLOCK], DetailBlock[DX_EXPOSURE_CLOCK + 1], lowFirst)
                    = parts[k].exposureClock)
                AND (StationJoin(DetailBlock[DX_END_CLOCK], DetailBlock[DX_END_CLOCK + 1], lowFirst)
                    = parts[k].exposureClock)
                AND (WORD_TO_UINT(DetailBlock[DX_POSITION]) = parts[k].blocksRead)
                AND (WORD_TO_UINT(DetailBlock[DX_POSITIONS]) <= INT_TO_UINT(MAX_POSITIONS))
            THEN
                NewDetails := TRUE;
                DetailPartId := parts[k].partId;
                DetailPosition := parts[k].blocksRead;
                DetailReason := WORD_TO_UINT(DetailBlock[DX_REASON]);
                DetailClass := WORD_TO_UINT(DetailBlock[DX_DEFECT_CLASS]);
                DetailX := StationSigned(StationJoin(DetailBlock[DX_X], DetailBlock[DX_X + 1], lowFirst));
                DetailY := StationSigned(StationJoin(DetailBlock[DX_Y], DetailBlock[DX_Y + 1], lowFirst));
                DetailAngle := StationSigned(StationJoin(DetailBlock[DX_ANGLE], DetailBlock[DX_ANGLE + 1], lowFirst));
                FOR j := 0 TO MAX_VALUES - 1 DO
                    DetailValues[j + 1] := StationSigned(
                        StationJoin(DetailBlock[DX_VALUES + 2 * j], DetailBlock[DX_VALUES + 2 * j + 1], lowFirst));
                END_FOR;
                DetailInTolerance := DetailBlock[DX_IN_TOLERANCE];
                DetailCodeStatus := WORD_TO_UINT(DetailBlock[DX_CODE_STATUS]);
                DetailCodeLength := WORD_TO_UINT(DetailBlock[DX_CODE_LENGTH]);
                FOR j := 0 TO CODE_WORDS - 1 DO
                    DetailCode[2 * j] := UINT_TO_BYTE(WORD_TO_UINT(DetailBlock[DX_CODE + j]) / 256);
                    DetailCode[2 * j + 1] := UINT_TO_BYTE(WORD_TO_UINT(DetailBlock[DX_CODE + j]) MOD 256);
                END_FOR;
                IF parts[k].blocksRead = 0 THEN
                    parts[k].positionCount := WORD_TO_UINT(DetailBlock[DX_POSITIONS]);
                    parts[k].classNo := DetailClass;
                    FOR j := 0 TO MAX_POSITIONS - 1 DO
                        positionVerdicts[k * MAX_POSITIONS + j] := WORD_TO_UINT(DetailBlock[DX_POSITION_VERDICTS + j]);
                    END_FOR;
                END_IF;
                parts[k].blocksRead := parts[k].blocksRead + 1;
            END_IF;
            IF parts[k].blocksRead <= parts[k].positionCount THEN
                DetailsWanted := TRUE;
                DetailOffset := DETAIL_SIZE * (usedSlots * parts[k].blocksRead + (parts[k].triggerNo MOD usedSlots));
            END_IF;
        END_IF;
        i := i + 1;
    END_WHILE;
END_IF;

(* ---- Parts at the accept gate. A full queue gives up its oldest part for the new one. *)
WHILE partsCount > 0 DO
    k := partsHead;
    due := (pauseMs > usedTravel) OR (StationSince(ClockMs, parts[k].triggeredMs) >= usedTravel);
    IF NOT due THEN
        IF NOT newPart OR (partsCount < QUEUE_SIZE) THEN
            EXIT;
        END_IF;
        parts[k].positionRefusal := REFUSAL_QUEUE_FULL;
    END_IF;
    partsHead := (partsHead + 1) MOD QUEUE_SIZE;
    partsCount := partsCount - 1;

    IF (parts[k].positionRefusal <> NO_REFUSAL)
        AND ((parts[k].refusal = NO_REFUSAL) OR (parts[k].refusal = REFUSAL_NO_RESULT))
    THEN
        parts[k].refusal := parts[k].positionRefusal;
    END_IF;
    IF (parts[k].refusal = NO_REFUSAL) AND parts[k].useDetails AND (parts[k].blocksRead <= parts[k].positionCount) THEN
        parts[k].refusal := REFUSAL_NO_RESULT;
    END_IF;
    IF (parts[k].refusal = NO_REFUSAL) AND (parts[k].verdict = VERDICT_ACCEPT) THEN
        (* Timed from the trigger, so that a late scan shortens the opening and does not shift it. *)
        AcceptGate := TRUE;
        acceptMs := parts[k].triggeredMs;
    ELSIF (parts[k].refusal = NO_REFUSAL) AND (parts[k].verdict = VERDICT_REWORK) THEN
        IF reworksCount = QUEUE_SIZE THEN
            parts[k].refusal := REFUSAL_QUEUE_FULL;
        ELSE
            j := (reworksHead + reworksCount) MOD QUEUE_SIZE;
            reworks[j].triggeredMs := parts[k].triggeredMs;
            reworks[j].runNo := parts[k].runNo;
            reworks[j].triggerNo := parts[k].triggerNo;
            reworksCount := reworksCount + 1;
        END_IF;
    END_IF;

    IF parts[k].refusal <> NO_REFUSAL THEN
        refusals[parts[k].refusal] := StationCount(refusals[parts[k].refusal]);
        (* A part that was not triggered has no record. A reject's is right already, unless it has good positions. *)
        IF (parts[k].refusal <> REFUSAL_UNARMED) AND ((parts[k].verdict <> VERDICT_REJECT) OR parts[k].useDetails) THEN
            IF reportsCount < REPORTS_SIZE THEN
                j := (reportsHead + reportsCount) MOD REPORTS_SIZE;
                reportRuns[j] := parts[k].runNo;
                reports[j] := INT_TO_UINT(parts[k].refusal) * REPORT_RANGE + (parts[k].triggerNo MOD REPORT_RANGE);
                reportsCount := reportsCount + 1;
            END_IF;
        END_IF;
    END_IF;
    IF (parts[k].runNo = runNo) AND (parts[k].refusal <> REFUSAL_UNARMED) AND (misses < MISSES_TO_REARM) THEN
        IF parts[k].verdict = 0 THEN
            misses := misses + 1;
        ELSE
            misses := 0;
        END_IF;
    END_IF;
    PartDone := TRUE;
    DonePartId := parts[k].partId;
    DoneVerdict := parts[k].verdict;
    DoneReason := parts[k].reason;
    DoneRefusal := parts[k].refusal;
    DoneClass := parts[k].classNo;
    DonePositionCount := parts[k].positionCount;
    FOR j := 0 TO MAX_POSITIONS - 1 DO
        IF INT_TO_UINT(j) >= DonePositionCount THEN
            DonePositions[j + 1] := 0;
        ELSIF DoneRefusal <> NO_REFUSAL THEN
            DonePositions[j + 1] := VERDICT_REJECT;
        ELSE
            DonePositions[j + 1] := positionVerdicts[k * MAX_POSITIONS + j];
        END_IF;
    END_FOR;
END_WHILE;

(* ---- Parts at the rework gate. *)
WHILE (reworksCount > 0) AND (StationSince(ClockMs, reworks[reworksHead].triggeredMs) >= usedRework) DO
    ReworkGate := TRUE;
    reworkMs := reworks[reworksHead].triggeredMs;
    reworksHead := (reworksHead + 1) MOD QUEUE_SIZE;
    reworksCount := reworksCount - 1;
END_WHILE;

(* ---- A new run, when the trigger count is not certain or the echo has stopped. *)
IF (misses >= MISSES_TO_REARM) OR (StationSince(ClockMs, echoMs) > ECHO_TIMEOUT_MS) THEN
    runNo := StationNextRun(runNo);
    reportedRun := runNo;
    sentReport := 0;
    Armed := FALSE;
    triggerNo := 0;
    sentPartId := 0;
    FOR i := 0 TO SERIAL_WORDS - 1 DO
        sentSerial[i] := WORD#0;
    END_FOR;
    misses := 0;
    echoMs := ClockMs;
    IF CommandOutcome = OUTCOME_BUSY THEN
        CommandOutcome := OUTCOME_FAILED;
    END_IF;
END_IF;
RetainedRun := runNo;

(* ---- Timers. Once run out they stay so, and the clock's wrap cannot bring them back. *)
alive := alive AND (StationSince(ClockMs, heartbeatMs) <= ECHO_TIMEOUT_MS);
TriggerPulse := TriggerPulse AND (StationSince(ClockMs, pulseMs) < usedWindow / 2);
AcceptGate := AcceptGate AND (StationSince(ClockMs, acceptMs) < usedTravel + usedWindow);
ReworkGate := ReworkGate AND (StationSince(ClockMs, reworkMs) < usedRework + usedWindow);
IF StationSince(ClockMs, spacingMs) >= 2 * usedWindow THEN
    spacingRefusal := NO_REFUSAL;
END_IF;

(* ---- A part at the sensor. It is tracked even when unarmed, to keep the gates shut around it. *)
IF newPart THEN
    k := (partsHead + partsCount) MOD QUEUE_SIZE;
    parts[k].refusal := REFUSAL_UNARMED;
    IF Armed THEN
        parts[k].refusal := REFUSAL_NO_RESULT;
        triggerNo := StationNext(triggerNo);
        sentPartId := PartId;
        TriggerPulse := TRUE;
        pulseMs := ClockMs;
        ended := FALSE;
        FOR i := 0 TO SERIAL_WORDS - 1 DO
            highChar := SEL(ended, BYTE_TO_UINT(Serial[2 * i]), UINT#0);
            lowChar := SEL(highChar = 0, BYTE_TO_UINT(Serial[2 * i + 1]), UINT#0);
            ended := lowChar = 0;
            sentSerial[i] := UINT_TO_WORD(highChar * 256 + lowChar);
        END_FOR;
    END_IF;
    parts[k].partId := PartId;
    parts[k].triggeredMs := ClockMs;
    parts[k].runNo := runNo;
    parts[k].triggerNo := triggerNo;
    parts[k].recipeNo := ExpectedRecipe;
    parts[k].isMaster := IsMaster;
    parts[k].verdict := 0;
    parts[k].reason := 0;
    parts[k].useDetails := UseDetails;
    parts[k].blocksRead := 0;
    parts[k].positionCount := 0;
    parts[k].classNo := 0;

    (* Neither a gate nor the check of the exposure's time can tell two parts apart that are this close. *)
    parts[k].positionRefusal := spacingRefusal;
    j := (k + QUEUE_SIZE - 1) MOD QUEUE_SIZE;
    IF (partsCount > 0) AND (StationSince(ClockMs, parts[j].triggeredMs) < 2 * usedWindow) THEN
        parts[j].positionRefusal := REFUSAL_TOO_CLOSE;
    END_IF;
    spacingMs := ClockMs;
    spacingRefusal := REFUSAL_TOO_CLOSE;
    partsCount := partsCount + 1;
END_IF;

(* ---- A command. An unarmed station would skip it, so then it fails unsent. *)
IF CommandRequest AND NOT requestWas THEN
    CommandOutcome := OUTCOME_FAILED;
    IF Armed THEN
        CommandOutcome := OUTCOME_BUSY;
        commandNo := StationNext(commandNo);
        sentCommand := CommandCode;
        sentArgument := CommandArgument;
    END_IF;
END_IF;
requestWas := CommandRequest;

(* ---- Outputs. A clock in the wrong word order would make the station ignore the right one for a second. *)
IF orderKnown THEN
    ToStation[TX_RUN] := UINT_TO_WORD(runNo);
    ToStation[TX_TRIGGER] := UINT_TO_WORD(triggerNo);
    ToStation[TX_PART_ID] := StationHalf(sentPartId, lowFirst);
    ToStation[TX_PART_ID + 1] := StationHalf(sentPartId, NOT lowFirst);
    ToStation[TX_CLOCK] := StationHalf(ClockMs, lowFirst);
    ToStation[TX_CLOCK + 1] := StationHalf(ClockMs, NOT lowFirst);
    ToStation[TX_COMMAND_NUMBER] := UINT_TO_WORD(commandNo);
    ToStation[TX_COMMAND] := UINT_TO_WORD(sentCommand);
    ToStation[TX_ARGUMENT] := UINT_TO_WORD(sentArgument);
    ToStation[TX_REFUSAL] := UINT_TO_WORD(sentReport);
    FOR i := 0 TO SERIAL_WORDS - 1 DO
        ToStation[TX_SERIAL + i] := sentSerial[i];
    END_FOR;
END_IF;
Ready := Ready AND Armed AND alive AND NOT BadSettings
    AND (StationSince(ClockMs, echoMs) <= 3 * usedWindow);
Fault := BadSettings OR NOT alive OR (FaultCode <> 0);
RefusedUnarmed := refusals[REFUSAL_UNARMED];
RefusedNoResult := refusals[REFUSAL_NO_RESULT];
RefusedWrongPart := refusals[REFUSAL_WRONG_PART];
RefusedWrongRecipe := refusals[REFUSAL_WRONG_RECIPE];
RefusedWrongTime := refusals[REFUSAL_WRONG_TIME];
RefusedMaster := refusals[REFUSAL_MASTER];
RefusedTooClose := refusals[REFUSAL_TOO_CLOSE];
RefusedInterrupted := refusals[REFUSAL_INTERRUPTED];
RefusedQueueFull := refusals[REFUSAL_QUEUE_FULL];
END_FUNCTION_BLOCK
